"""What `try` recommends, pasted into the program and timed without memprof."""

import json
import os
import shutil
import statistics
import sys
from pathlib import Path

from harness import SCRATCH, WORKLOADS, GpuTest, Session, memprof, plain_step_ms, python

TOLERANCE = 0.05
MOST_SECONDS_BEYOND_WARM_UP = 5
PLAIN_RUNS = int(os.environ.get("PLAIN_RUNS", "3"))


def step_ms(script):
    return statistics.median(plain_step_ms(sys.executable, script) for _ in range(PLAIN_RUNS))


def paste(lines):
    """From the end, so that the numbers of the remaining places still hold."""
    for line in reversed(sorted(lines, key=lambda line: line["before_line"])):
        source = Path(line["file"]).read_text().splitlines(keepends=True)
        source.insert(line["before_line"] - 1, line["text"] + "\n")
        Path(line["file"]).write_text("".join(source))


class Try(GpuTest):
    def try_on(self, name, *options):
        folder = shutil.copytree(WORKLOADS / "programs", SCRATCH / self.id())
        script = folder / f"{name}.py"
        done = memprof("try", "--format", "json", *options, "--", sys.executable, script)
        if kept := os.environ.get("KEEP_CAPTURES"):
            Path(kept, f"{self._testMethodName}.json").write_text(done.stdout)
        self.figure(name, "\n" + done.stderr)
        result = json.loads(done.stdout)
        with self.subTest("cost"):
            self.check_cost(result)
        return script, result

    def check_cost(self, result):
        """Warm-up is the program's start-up and compilation."""
        costs = Session(result["name"]).rows(
            "SELECT remedy, (wall_ns - warm_up_ns) / 1e9 FROM trial"
            " WHERE session_id = :baseline AND id > 0 AND warm_up_ns NOT NULL",
            baseline=result["baseline"]["session_id"],
        )
        self.figure("beyond warm-up", ", ".join(f"{name} {cost:.1f} s" for name, cost in costs))
        for name, cost in costs:
            self.assertLessEqual(cost, MOST_SECONDS_BEYOND_WARM_UP, name)

    def check_recommendation(self, script, result):
        advised = result["recommended"]
        self.assertIsNotNone(advised, result["baseline"])
        self.assertEqual(advised["status"], "faster")
        self.assertIn(advised["outputs"], ("same", "similar"))
        before_ms = step_ms(script)
        paste(advised["lines"])
        after_ms = step_ms(script)
        speedup, low, high = (advised[key] for key in ("speedup", "speedup_low", "speedup_high"))
        self.figure(
            advised["remedy"],
            f"reported {speedup:.3f} ({low:.3f} to {high:.3f}), pasted "
            f"{before_ms / after_ms:.3f} ({before_ms:.3f} to {after_ms:.3f} ms)",
        )
        self.assertLess(after_ms, before_ms)
        self.assertGreaterEqual(before_ms / after_ms, min(low, speedup * (1 - TOLERANCE)))
        self.assertLessEqual(before_ms / after_ms, max(high, speedup * (1 + TOLERANCE)))

    def check_whatever_is_recommended(self, script, result):
        self.assertNotIn("crashed", [trial["status"] for trial in result["trials"]])
        if result["recommended"]:
            self.check_recommendation(script, result)

    def test_cnn(self):
        self.check_recommendation(*self.try_on("classify"))

    def test_prefill(self):
        self.check_recommendation(*self.try_on("prefill"))

    def test_generate(self):
        self.check_recommendation(*self.try_on("chat"))

    def test_trainer(self):
        self.check_recommendation(*self.try_on("finetune"))

    def test_texts_of_many_lengths(self):
        self.check_recommendation(*self.try_on("sentiment", "--only", "static_shapes"))

    def test_speech(self):
        self.check_recommendation(*self.try_on("transcribe"))

    def test_recommender(self):
        self.check_recommendation(*self.try_on("recommend"))

    def test_encoder(self):
        self.check_whatever_is_recommended(*self.try_on("encode", "--only", "compile"))

    def test_bert_without_a_mask_loses_by_compiling(self):
        """When compiled, its attention is no longer fused, and runs in 32 bits."""
        command = python("other_models.py", "bert")
        done = memprof("try", "--only", "compile", "--format", "json", "--", *command)
        result = json.loads(done.stdout)
        self.figure("speed-up", result["trials"][0]["speedup"])
        self.assertEqual(result["trials"][0]["status"], "slower")
        self.assertIsNone(result["recommended"])

    def test_diffusion_which_loses_by_channels_last(self):
        script, result = self.try_on("unet", "--only", "compile,channels_last")
        statuses = {trial["remedy"]: trial["status"] for trial in result["trials"]}
        self.assertIn(statuses["channels_last"], ("slower", "no_change"))
        self.check_recommendation(script, result)

    def test_a_compiled_program_is_not_compiled_again(self):
        script, result = self.try_on("compiled")
        tried = {trial["remedy"] for trial in result["trials"] if trial["runs"]}
        self.assertFalse(tried & {"compile", "compile_blocks", "fused_optimizer"})
        self.check_whatever_is_recommended(script, result)


class WaysToTry(GpuTest):
    PROGRAM = WORKLOADS / "programs" / "blocks.py"

    def trials(self, options, *arguments):
        done = memprof(
            "try", "--format", "json", *options.split(), "--", sys.executable, *arguments
        )
        self.figure(options, "\n" + done.stderr)
        return [trial for trial in json.loads(done.stdout)["trials"] if trial["runs"]]

    def test_the_heaviest_of_the_layers_that_match(self):
        trials = self.trials("--layers [12] --top 1", self.PROGRAM, "32")
        self.assertIn([trial["layers"] for trial in trials], (["1"], ["2"]))
        self.assertEqual(trials[0]["basis"], "measured")
        self.assertGreater(trials[0]["saved_bytes"], 0)

    def test_a_larger_batch_is_faster_and_not_recommended(self):
        (trial,) = self.trials("--only batch --batch 1", self.PROGRAM, "{batch}")
        self.assertGreater(trial["batch"], 1)
        self.assertEqual((trial["status"], trial["recommended"]), ("faster", 0))

    def test_two_ranks(self):
        torchrun = "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"
        (trial,) = self.trials("--only fused_optimizer", *torchrun, self.PROGRAM, "8")
        self.assertIn(trial["status"], ("faster", "no_change"))
        self.assertEqual(trial["outputs"], "same")
