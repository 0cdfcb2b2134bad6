"""A recording's bytes and activity against Nsight Compute's, kernel by kernel."""

import functools
import statistics

from harness import SCRATCH, Session, memprof, python, run

KERNEL_BYTES = "SELECT read_bytes + write_bytes FROM {} WHERE session_id = :s AND kind = 'kernel'"
OF_ELAPSED = ".avg.pct_of_peak_sustained_elapsed"
DRAM_METRICS = "dram__bytes_read.sum,dram__bytes_write.sum"
CHIP_METRICS = (
    f"{DRAM_METRICS},gpu__time_duration.sum,lts__t_bytes.sum,lts__t_sectors_srcunit_tex.sum,"
    f"sm__cycles_active{OF_ELAPSED},sm__pipe_tensor_cycles_active{OF_ELAPSED}"
)


@functools.cache
def under_ncu(name, metrics):
    """DRAM bytes get a run of their own: more metrics take replays, which change what L2 holds."""
    title = f"ncu {name} {metrics.count(',') + 1}"
    output = SCRATCH / f"{title}.csv"
    run(
        *("ncu", "--csv", "--log-file", output, "--profile-from-start", "off"),
        *("--cache-control", "none", "--clock-control", "none", "--metrics", metrics),
        *python("measured_run.py", name, "--ncu"),
    )
    memprof("import", "--name", title, output)
    return Session(title)


def one_step_under_ncu(name):
    return under_ncu(name, DRAM_METRICS).column(KERNEL_BYTES.format("tasks") + " ORDER BY id")


def mean_step(session):
    steps = session.column("SELECT step FROM steps WHERE session_id = :s AND steady")
    query = KERNEL_BYTES.format("tasks") + " AND step = :step ORDER BY start_ns"
    calls = zip(*(session.column(query, step=step) for step in steps))
    return [statistics.fmean(size for size in sizes if size is not None) for sizes in calls]


def error_against_ncu(session, name):
    """The sum of the kernels' differences, as a share of the step's bytes."""
    theirs = one_step_under_ncu(name)
    return sum(abs(a - b) for a, b in zip(mean_step(session), theirs, strict=True)) / sum(theirs)


def launch_share_of_l2_bytes(name):
    """On some hosts even an empty kernel shows 1.4 MB, and half as much again in a real run."""
    query = "SELECT count(*) * min(l2_bytes) / 2.0 / sum(l2_bytes) FROM tasks WHERE session_id = :s"
    return under_ncu(name, CHIP_METRICS).value(query)


def metric_error_against_ncu(session, name, figure, whole):
    """The sum of the kernels' differences in `figure`, as a share of our sum of `whole`."""
    query = f"SELECT {figure}, {whole} FROM {{}} WHERE session_id = :s AND kind = 'kernel'"
    ours = session.rows(query.format("sites") + " AND is_main ORDER BY position")
    theirs = under_ncu(name, CHIP_METRICS).column(query.format("tasks") + " ORDER BY id")
    difference = sum(abs(a - b) for (a, _), b in zip(ours, theirs, strict=True))
    return difference / sum(part for _, part in ours)
