"""Predicted gains against those of following the advice by hand."""

from harness import OF_MAIN_KIND, GpuTest, workload


def remedied(name):
    return workload(name, script="remedies.py")


def predicted(session, figure, condition):
    return session.value(f"SELECT sum({figure}) FROM advice WHERE {OF_MAIN_KIND} AND {condition}")


class Remedies(GpuTest):
    def check_bytes(self, before, after, condition):
        saved = before.step_bytes() - after.step_bytes()
        self.assert_near("bytes", predicted(before, "saved_bytes", condition), saved, 25)

    def check_time(self, before, after, condition):
        saved_ns = before.main_kind("time_ns") - after.main_kind("time_ns")
        self.assert_near("time", predicted(before, "saved_ns", condition), saved_ns, 25)

    def test_folding_batch_norm_and_relu_into_convolutions(self):
        change = workload("resnet"), remedied("folded_resnet"), "kind IN ('fusion', 'epilogue')"
        self.check_bytes(*change)
        self.check_time(*change)

    def test_keeping_the_last_logits(self):
        change = workload("prefill"), remedied("last_logits"), "summary LIKE '% logits'"
        self.check_bytes(*change)
        self.check_time(*change)

    def test_padding_a_vocabulary(self):
        before = workload("gpt2", script="other_models.py")
        self.check_time(before, remedied("padded_gpt2"), "summary LIKE 'Pad %'")

    def test_growing_a_cache_in_place(self):
        before = workload("decode_cached")
        self.check_bytes(before, remedied("cache_in_place"), "summary LIKE 'Stop copying %'")

    def test_not_repeating_the_heads_of_a_cache(self):
        before = remedied("static_cache")
        self.check_bytes(before, remedied("cache_in_place"), "summary LIKE 'Stop repeating %'")

    def test_weights_in_eight_bits(self):
        self.check_bytes(workload("decode"), remedied("float8_decode"), "kind = 'precision'")


def oversight(case):
    return workload(case, script="oversights.py")


def gain(session, remedy, figure):
    query = f"SELECT sum({figure}) FROM actions WHERE {OF_MAIN_KIND} AND remedy = :remedy"
    return session.value(query, remedy=remedy)


class Oversights(GpuTest):
    """A remedy is advised for the program that lacks it, and not once it has been applied."""

    def check(self, remedy, case, saves):
        before, after = oversight(case.partition(":")[0]), oversight(case)
        self.assertIsNone(gain(after, remedy, "1"))
        self.assertEqual(gain(before, remedy, "1"), 1)
        if saves == "bytes":
            real = before.step_bytes() - after.step_bytes()
            self.assert_near(remedy, gain(before, remedy, "saved_bytes"), real, 15)
        elif saves == "time":
            real = before.main_kind("step_time_ns") - after.main_kind("step_time_ns")
            self.assert_near(remedy, gain(before, remedy, "saved_ns"), real, 35)

    def test_each(self):
        for row in (
            ("sparse_gradients", "recommender:sgd", "bytes"),
            ("grouped_experts", "experts:grouped_mm", "bytes"),
            ("kv_shared_beams", "beams:shared", "bytes"),
            ("channels_last", "classifier:last", "bytes"),
            ("drop_copies", "copies:dropped", "bytes"),
            ("pin_memory", "loader:pinned_data", "time"),
            ("tf32", "float32:tf32", "time"),
            ("static_shapes", "lengths:padded", "time"),
            ("no_grad", "gradients:no_grad", "memory"),
        ):
            with self.subTest(row[0]):
                self.check(*row)
