"""What is in memory, against the allocator's own figures and the true largest batch."""

import json

import harness

LIMIT = ("--limit-gb", "5")  # makes the search for the largest batch quick
CASES = {
    "train": ("--batch", "8"),
    "decode": ("--batch", "32", "--steps", "2"),
    "cnn": ("--batch", "32"),
}


def command(case, *options):
    return harness.python("memory_cases.py", case, *options)


def figures(done):
    return json.loads(done.stdout.splitlines()[-1])


def by_category(session):
    return dict(
        session.rows("SELECT category, sum(bytes) FROM memory WHERE session_id = :s GROUP BY 1")
    )


class MemoryTest(harness.GpuTest):
    def check_case(self, case, largest_category):
        program = command(case, *CASES[case], *LIMIT)
        session = harness.record(f"memory_{case}", program)
        categories = by_category(session)
        categories.pop("reserved")
        true_bytes = figures(session.done)["peak_bytes"]
        self.assert_near(f"{case}: sum of categories", sum(categories.values()), true_bytes, 2)
        self.assertEqual(session.value("SELECT peak_bytes FROM sessions WHERE id = :s"), true_bytes)
        self.assertGreater(categories[largest_category], true_bytes / 5)

        predicted = session.value("SELECT largest_batch FROM memory_peaks WHERE session_id = :s")
        true_batch = figures(harness.run(*program, "--find-largest"))["largest_batch"]
        self.assert_near(f"{case}: largest batch", predicted, true_batch, 10)

    def test_training(self):
        self.check_case("train", "activation")

    def test_decoding_with_a_cache(self):
        self.check_case("decode", "kv_cache")

    def test_a_cnn(self):
        self.check_case("cnn", "activation")

    def check_failure(self, name, program, category):
        session = harness.record(name, program, status=1)
        self.assertIn("ran out of device memory", session.done.stderr)
        categories = by_category(session)
        self.assertEqual(max(categories, key=categories.get), category)

    def test_running_out_in_the_first_step(self):
        self.check_failure("oom_first", command("train", "--batch", "96", *LIMIT), "activation")

    def test_running_out_while_loading(self):
        self.check_failure(
            "oom_load", command("load", "--batch", "8", "--limit-gb", "0.3"), "weight"
        )
