/* Every hardware metric of a task: its enum name, its column's name, and the rest of its
 * struct metric_info. Include schema/metric.h rather than this file.
 *
 * DRAM bytes are not listed. Nearly every task has them, they are estimated where they were not
 * measured, and they align the clock of samples, so they are members of struct task. */

/* Inside an Ascend core: bytes by path, then busy time by pipe. */
METRIC(GM_TO_L1_BYTES, "gm_to_l1_bytes", UNIT_BYTES, {{FROM_ASCEND_CUBE, "GM_to_L1_datas"}})
METRIC(GM_TO_UB_BYTES, "gm_to_ub_bytes", UNIT_BYTES, {{FROM_ASCEND_VECTOR, "GM_to_UB_datas"}})
METRIC(L0C_TO_GM_BYTES, "l0c_to_gm_bytes", UNIT_BYTES, {{FROM_ASCEND_CUBE, "L0C_to_GM_datas"}})
METRIC(L0C_TO_L1_BYTES, "l0c_to_l1_bytes", UNIT_BYTES, {{FROM_ASCEND_CUBE, "L0C_to_L1_datas"}})
METRIC(UB_TO_GM_BYTES, "ub_to_gm_bytes", UNIT_BYTES, {{FROM_ASCEND_VECTOR, "UB_to_GM_datas"}})
METRIC(CUBE_NS, "cube_ns", UNIT_NS,
       {{FROM_ASCEND_CUBE, "mac_time"}, {FROM_ASCEND_CUBE, "cube_time"}})
METRIC(VECTOR_NS, "vector_ns", UNIT_NS, {{FROM_ASCEND_VECTOR, "vec_time"}})
METRIC(SCALAR_NS, "scalar_ns", UNIT_NS, {{FROM_ASCEND, "scalar_time"}})
METRIC(MTE1_NS, "mte1_ns", UNIT_NS, {{FROM_ASCEND_CUBE, "mte1_time"}})
METRIC(MTE2_NS, "mte2_ns", UNIT_NS, {{FROM_ASCEND, "mte2_time"}})
METRIC(MTE3_NS, "mte3_ns", UNIT_NS, {{FROM_ASCEND_VECTOR, "mte3_time"}})
METRIC(FIXPIPE_NS, "fixpipe_ns", UNIT_NS, {{FROM_ASCEND_CUBE, "fixpipe_time"}})
/* The Ascend importer works this out from six counters. */
METRIC(L2_HIT_RATE, "l2_hit_rate", UNIT_FRACTION,
       {{FROM_NCU, "lts__t_sector_hit_rate.pct", .scale = 0.01},
        {FROM_NCU, "L2 Hit Rate", .scale = 0.01}})

/* A GPU's L2 and SMs. From here on, each metric is a column of the views of tasks, sites and
 * layers. Names with spaces are the labels on Nsight Compute's details page. */
METRIC(L2_BYTES, "l2_bytes", UNIT_BYTES,
       {{FROM_CUPTI, "lts__t_bytes.sum",
         .peak = "lts__t_bytes.sum.peak_sustained_elapsed.per_second"},
        {FROM_CUPTI, "lts__t_sectors.sum", .scale = 32},
        {FROM_NCU, "lts__t_bytes.sum"},
        {FROM_NCU, "lts__t_sectors.sum", .scale = 32}})
METRIC(SM_ACTIVE, "sm_active", UNIT_FRACTION,
       {{FROM_CUPTI, "sm__cycles_active.avg.pct_of_peak_sustained_elapsed", .scale = 0.01},
        {FROM_NCU, "sm__cycles_active.avg.pct_of_peak_sustained_elapsed", .scale = 0.01},
        {FROM_NCU, "sm__cycles_active.sum", .per = "sm__cycles_elapsed.sum"},
        {FROM_NCU, "sm__cycles_active.avg", .per = "sm__cycles_elapsed.avg"},
        {FROM_NCU, "sm__cycles_active.avg", .per = "gpc__cycles_elapsed.max"},
        {FROM_NCU, "SM Active Cycles", .per = "Elapsed Cycles"},
        {FROM_NSYS, "SMs Active", .scale = 0.01},
        {FROM_NSYS, "SM Active", .scale = 0.01}})
METRIC(TENSOR_ACTIVE, "tensor_active", UNIT_FRACTION,
       {{FROM_CUPTI, "sm__pipe_tensor_cycles_active_realtime.avg.pct_of_peak_sustained_elapsed",
         .scale = 0.01},
        {FROM_NCU, "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
         .scale = 0.01},
        {FROM_NCU, "sm__pipe_tensor_cycles_active_realtime.avg.pct_of_peak_sustained_elapsed",
         .scale = 0.01},
        {FROM_NCU, "sm__pipe_tensor_cycles_active_realtime.sum", .per = "sm__cycles_elapsed.sum"},
        {FROM_NSYS, "Tensor Active", .scale = 0.01}})
METRIC(L2_REQUEST_BYTES, "l2_request_bytes", UNIT_BYTES,
       {{FROM_CUPTI, "lts__t_sectors_srcunit_tex.sum", .scale = 32,
         .peak = "lts__t_sectors_srcunit_tex.sum.peak_sustained_elapsed.per_second"},
        {FROM_NCU, "lts__t_sectors_srcunit_tex.sum", .scale = 32}})
/* An SM can issue four instructions in a cycle. */
METRIC(
    ISSUE_ACTIVE, "issue_active", UNIT_FRACTION,
    {{FROM_CUPTI, "sm__inst_executed_realtime.sum", .per = "sm__cycles_elapsed.sum", .scale = 0.25},
     {FROM_NCU, "sm__issue_active.avg.pct_of_peak_sustained_elapsed", .scale = 0.01},
     {FROM_NCU, "sm__inst_executed.sum", .per = "sm__cycles_elapsed.sum", .scale = 0.25},
     {FROM_NCU, "sm__inst_executed_realtime.sum", .per = "sm__cycles_elapsed.sum", .scale = 0.25},
     {FROM_NSYS, "SM Issue", .scale = 0.01}})

/* The link to the host, as the GPU sees it: an upload is read. These come last, because the sampler
 * drops metrics from the end when a set gives no samples, as PCIe's can in a virtual machine. */
METRIC(PCIE_READ_BYTES, "pcie_read_bytes", UNIT_BYTES,
       {{FROM_CUPTI, "pcie__read_bytes.sum"}, {FROM_NCU, "pcie__read_bytes.sum"}})
METRIC(PCIE_WRITE_BYTES, "pcie_write_bytes", UNIT_BYTES,
       {{FROM_CUPTI, "pcie__write_bytes.sum"}, {FROM_NCU, "pcie__write_bytes.sum"}})
