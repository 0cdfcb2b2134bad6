"""The kinds of program that people really run."""

import contextlib
import json
import subprocess
import sys

from harness import MEMPROF, MIB, WORKLOADS, GpuTest, memprof, python, record, run, scenario

LAYER_BYTES = 128 * MIB
STEADY_KINDS = "SELECT name FROM step_kinds WHERE session_id = :s AND steady_steps ORDER BY name"


@contextlib.contextmanager
def beside(command, lines_until_ready):
    with subprocess.Popen(command, stdout=subprocess.PIPE) as other:
        try:
            for _ in range(lines_until_ready):
                other.stdout.readline()
            yield
        finally:
            other.terminate()


class Programs(GpuTest):
    def assert_reads_its_weights(self, session, basis="measured"):
        for layer in ("first", "second"):
            self.assert_near(layer, session.layer(layer), LAYER_BYTES, 5)
            self.assertEqual(session.layer(layer, "basis"), basis)

    def assert_two_ranks(self, session):
        query = "SELECT rank FROM layer_details WHERE session_id = :s AND layer = 'second'"
        self.assertEqual(session.column(query + " GROUP BY rank"), [0, 1])
        self.assert_reads_its_weights(session)

    def test_doctor_finds_nothing_wrong(self):
        self.assertIn("sampled dram__bytes", memprof("doctor").stdout)

    def test_a_single_forward_pass(self):
        self.assert_reads_its_weights(scenario("single_pass"))

    def test_generate_has_prefill_and_decode(self):
        session = record("generate", python("generate.py"))
        self.assertEqual(session.column(STEADY_KINDS), ["decode", "prefill"])
        self.assertGreater(session.share_on_layers(), 0.95)

    def test_a_server_has_a_kind_for_each_graph(self):
        session = scenario("server")
        self.assertEqual(session.column(STEADY_KINDS), ["graph", "graph 2"])
        self.assertGreater(session.layer("first", "subtree_bytes"), 0.9 * LAYER_BYTES)

    def test_reduce_overhead(self):
        session = scenario("reduce_overhead")
        self.assertTrue(session.main_kind("is_graph"))
        self.assert_reads_its_weights(session)

    def test_compiled_code_runs_the_same_kernels_with_and_without_memprof(self):
        command = python("scenarios.py", "compiled_kernels")
        kernels = run(*command).stdout
        self.assertIn("triton_", kernels)
        self.assertEqual(record("compiled_kernels", command).done.stdout, kernels)

    def test_a_graph_captured_while_paused_keeps_its_layers(self):
        session = scenario("paused", "--paused")
        self.assertEqual(session.value("SELECT count(*) FROM steps WHERE session_id = :s"), 20)
        self.assert_reads_its_weights(session)

    def test_a_busy_program_survives_many_windows(self):
        self.assert_reads_its_weights(scenario("switched", "--paused"))

    def test_graphs_survive_idle_periods_without_cupti(self):
        session = scenario("idle_periods", "--paused")
        launched, run_on_device = session.done.stdout.split()
        self.assertEqual(launched, run_on_device)
        graphs = "SELECT count(*), count(DISTINCT graph) FROM tasks WHERE session_id = :s AND graph"
        on_first, on_second = (
            session.rows(graphs + " AND layer = :p", p=layer)[0] for layer in ("first", "second")
        )
        self.assertEqual(on_first[1], 2)
        self.assertEqual(on_first, on_second)

    def test_detaching_does_not_wait_for_a_long_kernel(self):
        self.assertEqual(scenario("listener", "--paused").done.stdout, "False\n")

    def test_torchrun_under_a_shell_gives_two_ranks(self):
        launch = '"$0" -m torch.distributed.run --nproc-per-node 2 "$1" distributed; exit $?'
        command = ["sh", "-c", launch, sys.executable, WORKLOADS / "scenarios.py"]
        self.assert_two_ranks(record("torchrun", command))

    def test_forked_and_spawned_children(self):
        session = scenario("children")
        self.assert_two_ranks(session)
        self.assertTrue(session.value("SELECT complete FROM sessions WHERE id = :s"))

    def test_data_loader_workers_are_no_ranks(self):
        session = scenario("data_loader")
        self.assertEqual(session.column("SELECT rank FROM processes WHERE session_id = :s"), [0])
        self.assert_reads_its_weights(session)

    def test_a_slow_data_loader_is_the_first_thing_to_change(self):
        query = "SELECT remedy FROM actions WHERE session_id = :s ORDER BY priority"
        self.assertEqual(scenario("slow_loader").value(query), "faster_loading")

    def test_overlapping_streams_share_their_samples(self):
        query = "SELECT value FROM counters WHERE session_id = :s AND name = 'shared_bytes'"
        self.assertGreater(scenario("streams").value(query), LAYER_BYTES)

    def test_the_programs_own_profiler_still_works(self):
        session = scenario("own_profiler")
        self.assertGreaterEqual(int(session.done.stdout.split(": ")[-1]), 9)
        self.assertIn("its own profiler", session.notes())
        self.assert_reads_its_weights(session)

    def test_a_killed_program_leaves_a_usable_session(self):
        session = scenario("killed", status=128 + 9)
        self.assertFalse(session.value("SELECT complete FROM sessions WHERE id = :s"))
        self.assert_reads_its_weights(session)

    def test_jax_has_scopes_and_ops(self):
        session = record("jax", python("jax_mlp.py"))
        self.assert_near("read a step", session.main_kind("read_bytes"), 512 * MIB, 5)
        self.assert_near("hidden", session.layer("jit(forward)/hidden"), 256 * MIB, 5)
        self.assertTrue(session.column("SELECT name FROM ops WHERE session_id = :s"))

    def test_triton(self):
        session = record("triton", python("triton_add.py"))
        query = "SELECT avg(read_bytes) FROM tasks WHERE session_id = :s AND name = 'add_vectors'"
        self.assert_near("add_vectors", session.value(query), 512 * MIB, 5)

    def test_cupy_for_a_stated_duration(self):
        session = record("cupy", python("cupy_scale.py", "4"), "--delay", "3", "--duration", "0.5")
        self.assert_near("read a step", session.main_kind("read_bytes"), 256 * MIB, 15)
        traced_ns = session.value("SELECT sum(time_ns) FROM stretches WHERE session_id = :s")
        self.assert_near("traced", traced_ns, 0.5e9, 10)

    def test_held_counters_give_estimates_and_the_remedy(self):
        with beside([MEMPROF, "top", "--interval", "0.1"], lines_until_ready=2):
            session = record("held", python("scenarios.py", "worker"))
        self.assertIn("another program holds", session.done.stderr)
        self.assert_reads_its_weights(session, basis="estimated")

    def test_another_process_shows_in_top_and_raises_a_warning(self):
        with beside(python("cupy_scale.py", "120"), lines_until_ready=1):
            top = memprof("top", "--interval", "0.2", "--count", "3", "--format", "json")
            session = record("crowded", python("scenarios.py", "worker"))
        reading = json.loads(top.stdout)[-1]
        self.figure("top", reading)
        self.assertTrue(10 < reading["percent_of_peak"] < 100)
        self.assert_near("written", reading["write_bytes_per_s"], reading["read_bytes_per_s"], 2)
        self.assertIn("Another process", session.notes())
