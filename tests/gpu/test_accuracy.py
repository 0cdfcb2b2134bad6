"""Measured bytes against Nsight Compute, and against sizes that are known."""

from harness import SCRATCH, WORKLOADS, GpuTest, record, run, workload
from reference import error_against_ncu, launch_share_of_l2_bytes, metric_error_against_ncu


class Accuracy(GpuTest):
    def check_against_ncu(self, name):
        error = error_against_ncu(workload(name), name)
        self.figure(f"{name} error against ncu", f"{error:.2%}")
        self.assertLessEqual(error, 0.03)
        # Activity is compared as busy time, since ncu makes every kernel about 1 us longer.
        for figure, whole in [
            ("l2_bytes", "l2_bytes"),
            ("l2_request_bytes", "l2_request_bytes"),
            ("sm_active * duration_ns", "duration_ns"),
            ("tensor_active * duration_ns", "duration_ns"),
        ]:
            error = metric_error_against_ncu(workload(name), name, figure, whole)
            self.figure(f"{name} error in {figure}", f"{error:.2%}")
            allowance = launch_share_of_l2_bytes(name) if figure == "l2_bytes" else 0
            self.assertLessEqual(error, max(0.03, allowance), figure)

    def test_ncu_agrees_on_resnet(self):
        self.check_against_ncu("resnet")

    def test_ncu_agrees_on_decode(self):
        self.check_against_ncu("decode")

    def test_ncu_agrees_on_train(self):
        self.check_against_ncu("train")

    def test_bytes_lie_on_named_layers(self):
        for name, least in [("resnet", 0.99), ("decode", 0.99), ("train", 0.95)]:
            share = workload(name).share_on_layers()
            self.figure(f"{name} on layers", f"{share:.2%}")
            self.assertGreaterEqual(share, least, name)

    def test_a_cuda_kernel_that_copies_a_gibibyte_reads_one(self):
        run("nvcc", "-arch=native", "-o", SCRATCH / "copy", WORKLOADS / "copy.cu")
        session = record("copy", [SCRATCH / "copy"])
        self.assert_near("bytes read in the NVTX range", session.layer("copy"), 1 << 30, 1)
        self.assertEqual(session.layer("copy", "basis"), "measured")
        self.assert_near("asked of L2", session.layer("copy", "l2_request_bytes"), 2 << 30, 1)

    def test_graph_replays_carry_the_layers_of_their_capture(self):
        session = workload("decode", "--graph")
        self.assertGreaterEqual(session.main_kind("steady_steps"), 10)
        self.figure("on layers", f"{session.share_on_layers():.2%}")
        self.assertGreaterEqual(session.share_on_layers(), 0.95)
        self.assert_near("read a step", session.main_kind("read_bytes"), 2.48e9, 2)

        rows = {"q": 2048, "k": 512, "v": 512, "o": 2048, "gate": 8192, "up": 8192, "down": 8192}
        errors = []
        for block in range(16):
            for name, count in rows.items():
                part = "mlp" if count == 8192 else "self_attn"
                read = session.layer(f"model.layers.{block}.{part}.{name}_proj")
                errors.append(abs(read / (count * 2048 * 2) - 1))
        self.figure("worst projection against its weights", f"{max(errors):.1%}")
        self.assertLessEqual(max(errors), 0.10)

    def test_compiled_resnet_ranks_layers_inside_the_model(self):
        for extra in ([], ["--graph"]):
            session = workload("resnet", "--compile", *extra)
            self.assert_near(session.name, session.step_bytes(), 11.3e9, 5)
            inside = session.value(
                "SELECT sum(read_bytes + write_bytes) FROM layers"
                " WHERE session_id = :s AND layer LIKE 'layer_._%'"
            )
            self.assertGreater(inside / session.step_bytes(), 0.7)
