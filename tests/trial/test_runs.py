"""Finding the step, ending the run, and failing."""

from harness import STOPPED, Trials, needs

LOOP = """
model = nn.Linear(4, 4)
for step in range({steps}):
    output = model(torch.ones(4))
    {line}
open("saved", "a").write("x")
"""


@needs("torch")
class Runs(Trials):
    def test_a_run_is_stopped_before_the_program_can_save_anything(self):
        run = self.baseline("""
            import atexit
            atexit.register(open, "saved", "w")
            model, loss = nn.Linear(4, 4), nn.MSELoss()
            try:
                while True:
                    loss(model(torch.ones(4)), torch.ones(4))
            finally:
                open("saved", "w")
        """)
        self.assertEqual((run.status, run.only("end")), (STOPPED, ["stopped"]))
        self.assertEqual(run.only("step"), ["one call of Linear"])
        self.assertGreater(int(run.only("time")[0]), 0)
        self.assertFalse((self.folder / "saved").exists())

    def test_only_the_first_baseline_of_a_short_program_reaches_its_end(self):
        self.write(LOOP.format(steps=12, line=""))
        runs = [self.trial(name, MEMPROF_TRIAL_SECONDS="60") for name in ("", "", "no_grad")]
        self.assertEqual([run.only("end")[0] for run in runs], ["finished", "stopped", "stopped"])
        self.assertTrue(all(run.lines["time"] for run in runs))
        self.assertEqual((self.folder / "saved").read_text(), "x")

    def test_a_program_of_one_step_has_no_time(self):
        self.write(LOOP.format(steps=1, line=""))
        self.assertEqual(self.trial("", fails="too_few_steps").lines["time"], [])

    def test_a_training_step_holds_its_micro_batches_and_follows_the_evaluation(self):
        run = self.baseline("""
            model = nn.Linear(4, 4)
            optimizer = torch.optim.AdamW(model.parameters())
            with torch.no_grad():
                for _ in range(200):
                    model(torch.ones(4))
            for _ in range(100):
                for _ in range(3):
                    model(torch.randn(4)).sum().backward()
                optimizer.step()
        """)
        self.assertEqual(run.only("step"), ["one optimizer step of 3 forward passes"])
        trial = self.trial("fused_optimizer")
        self.assertEqual(trial.verdict, "same")
        self.assertIn("losses", trial.only("outputs")[3])

    def test_a_step_of_a_gan_holds_both_of_its_updates(self):
        self.write("""
            import time
            now_ns, time.perf_counter_ns = 0, lambda: now_ns
            maker, critic = nn.Linear(4, 4), nn.Linear(4, 1)
            optimizers = [torch.optim.Adam(net.parameters()) for net in (critic, maker)]
            while True:
                for optimizer, duration_ns in zip(optimizers, (300, 700)):
                    critic(maker(torch.randn(4))).sum().backward()
                    optimizer.step()
                    now_ns += duration_ns
        """)
        run = self.trial("")
        self.assertEqual(run.only("step"), ["one step of each of 2 optimizers"])
        self.assertEqual(run.only("time")[0], "1000")

    def test_several_models_make_one_step_and_each_gets_its_line(self):
        run = self.baseline("""
            class Pipeline:
                def __init__(self):
                    self.encoder, self.decoder = nn.Embedding(9, 4), nn.Linear(4, 4)
            pipe = Pipeline()
            for _ in range(100):
                pipe.decoder(pipe.encoder(torch.randint(9, (3,))))
        """)
        self.assertEqual(run.only("step"), ["one call of Embedding and Linear"])
        names = [line.partition(".requires")[0] for line in self.trial("no_grad").pasted]
        self.assertEqual(names, ["pipe.encoder", "pipe.decoder"])

    def test_the_first_step_with_each_shape_is_warm_up_where_it_is_slow(self):
        self.write("""
            import time
            now_ns, seen = 0, set()
            time.monotonic_ns = time.perf_counter_ns = lambda: now_ns
            model = nn.Linear(4, 4)
            for step in range(10000):
                rows = 1 + step % 12
                output = model(torch.ones(rows, 4))
                now_ns += (10 if output.requires_grad else 5) * 10**6 + (rows not in seen) * 10**8
                seen.add(rows)
        """)
        times = [
            self.trial(name, MEMPROF_TRIAL_SECONDS="2").only("time") for name in ("", "no_grad")
        ]
        self.assertEqual([time[0] for time in times], ["10000000", "5000000"])

    def steps_of_new_shapes(self, delay_ns):
        self.write(f"""
            import os, time
            now_ns, is_first_run = 0, not os.path.exists("cache")
            open("cache", "w").close()
            time.monotonic_ns = time.perf_counter_ns = lambda: now_ns
            model = nn.Linear(4, 4)
            for step in range(10000):
                output = model(torch.ones(1 + 2 * step, 4))
                now_ns += (100 if output.requires_grad else 50) * 10**6 + {delay_ns}
        """)
        return [self.trial(name, MEMPROF_TRIAL_SECONDS="2") for name in ("", "", "no_grad", "")]

    def test_a_slow_early_step_is_warm_up_among_short_ones(self):
        runs = self.steps_of_new_shapes("(step == 2) * 5 * 10**9")
        self.assertEqual([int(run.only("time")[0]) // 10**6 for run in runs], [100, 100, 50, 100])

    def test_one_short_step_leaves_a_short_program_enough_to_time(self):
        self.write("""
            import time
            now_ns = 0
            time.monotonic_ns = time.perf_counter_ns = lambda: now_ns
            model = nn.Linear(4, 4)
            for step_ms in (300, 300, 300, 300, 150, 300, 300, 300):
                model(torch.ones(4))
                now_ns += step_ms * 10**6
        """)
        times = [self.trial("", MEMPROF_TRIAL_SECONDS="2").only("time")[0] for _ in range(2)]
        self.assertEqual(times, ["300000000"] * 2)

    def test_the_second_baseline_replaces_a_first_that_filled_a_cache(self):
        runs = self.steps_of_new_shapes("(is_first_run and step == 7) * 4 * 10**9")
        self.assertEqual([int(run.only("time")[0]) // 10**6 for run in runs], [500, 100, 50, 100])
        self.assertEqual([len(run.lines["restart"]) for run in runs], [0, 1, 0, 0])

    def test_a_delay_that_recurs_stays_in_the_mean(self):
        runs = self.steps_of_new_shapes("(step == 7) * 4 * 10**9")
        self.assertEqual(runs[1].only("time")[0], runs[0].only("time")[0])
        self.assertFalse(runs[1].lines["restart"])

    def test_threads_that_call_one_model(self):
        self.write("""
            import random, threading, time
            model = nn.Linear(4, 4)
            model.register_forward_hook(lambda *_: time.sleep(random.SystemRandom().random() / 50))
            def serve():
                for _ in range(100):
                    model(torch.ones(4))
            threads = [threading.Thread(target=serve) for _ in range(4)]
            for act in (threading.Thread.start, threading.Thread.join):
                for thread in threads:
                    act(thread)
        """)
        runs = [self.trial(name, MEMPROF_TRIAL_SECONDS="0.3") for name in ("", "no_grad")]
        self.assertEqual(runs[1].verdict, "same")

    def test_workers_that_are_no_ranks_report_at_once(self):
        run = self.baseline("""
            import multiprocessing, os
            both, replace = multiprocessing.Barrier(2), os.replace
            os.replace = lambda *paths: (both.wait(60), replace(*paths))
            if os.fork() and os.fork():
                os.wait(), os.wait()
            else:
                model = nn.Linear(4, 4)
                for step in range(100):
                    model(torch.ones(4))
        """)
        self.assertEqual(run.lines["end"], [["stopped"]] * 2)
        self.assertEqual(self.trial("no_grad").pasted, ["    model.requires_grad_(False)"])

    def test_failures_name_their_cause(self):
        for line, kind, cause in (
            ("output.grad_fn.name()", "crashed", "AttributeError: 'NoneType' object"),
            ("output.requires_grad or torch.empty(1 << 60, dtype=bool)", "out_of_memory", "alloc"),
        ):
            self.baseline(LOOP.format(steps=100, line=line))
            run = self.trial("no_grad", fails=kind)
            self.assertIn(cause, run.only("failed")[1])
            self.assertEqual(run.lines["end"], [])
        self.trial("channels_last", fails="not_applicable")

    def test_changed_results_are_found(self):
        self.baseline("""
            class Net(nn.Linear):
                def forward(self, x):
                    return super().forward(x) * (1 if self.weight.requires_grad else 1.01)
            model = Net(4, 4)
            for _ in range(100):
                model(torch.randn(4))
        """)
        self.assertEqual(self.trial("").only("outputs")[:2], ["same", "0.0"])
        verdict, difference, *_ = self.trial("no_grad").only("outputs")
        self.assertEqual(verdict, "differs")
        self.assertAlmostEqual(float(difference), 0.01, places=4)

    def test_inputs_that_no_seed_reaches_are_not_compared(self):
        self.baseline("""
            import os
            model = nn.Linear(1, 4)
            for _ in range(100):
                model(torch.tensor([[float(byte)] for byte in os.urandom(16)]))
        """)
        self.assertEqual(self.trial("no_grad").verdict, "unknown")

    def test_steps_are_traced_only_after_they_have_been_timed(self):
        self.write(LOOP.format(steps=1000, line="print(step)"))
        (self.folder / "capture").mkdir()
        run = self.trial("", MEMPROF_CAPTURE=str(self.folder / "capture"))
        (log,) = self.folder.glob("capture/*.torch")
        lines = [line.split("\t") for line in log.read_text().splitlines()]
        (first_traced,) = [int(step) for phase, step in run.lines["phase"] if phase == "tracing"]
        passes = [fields for fields in lines if fields[0] == "pass"]
        self.assertEqual(len(passes), len(run.output.split()) - first_traced)
        self.assertIn(run.only("time")[0], [fields[3] for fields in lines if fields[0] == "period"])

    def test_ranks_stop_at_the_same_step(self):
        self.write("""
            import os
            from torch.nn.parallel import DistributedDataParallel
            rank = int(os.fork() == 0)
            store = f"file://{os.environ['MEMPROF_TRIAL_RESULT']}.store"
            torch.distributed.init_process_group("gloo", store, rank=rank, world_size=2)
            model = DistributedDataParallel(nn.Linear(4, 4))
            optimizer = torch.optim.Adam(model.parameters())
            for step in range(1000):
                model(torch.ones(4)).sum().backward()
                optimizer.step()
                os.write(1, b"%d\\n" % rank)
        """)
        for remedy in ("", "fused_optimizer"):
            run = self.trial(remedy, GLOO_SOCKET_IFNAME="lo")
            self.assertEqual(run.only("end"), ["stopped"])
            steps = run.output.splitlines()
            self.assertEqual(steps.count("0"), steps.count("1"))
        self.assertEqual(run.verdict, "same")
