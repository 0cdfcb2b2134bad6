"""Language models: the remedies for them, generate() and Trainer."""

import unittest

from harness import HEADER, Trials, needs

PRETRAINED = "HuggingFaceTB/SmolLM2-135M-Instruct"

TINY = f"""{HEADER}from transformers import LlamaConfig, LlamaForCausalLM
sizes = dict(hidden_size=16, intermediate_size=32, num_attention_heads=2, vocab_size=50)
llm = LlamaForCausalLM(LlamaConfig(num_hidden_layers=2, **sizes)).eval()
ids = torch.randint(3, 50, (2, 6))
"""


@needs("transformers")
class Transformers(Trials):
    @classmethod
    def setUpClass(cls):
        from transformers import LlamaForCausalLM, Trainer  # noqa: F401  for the forks

    def test_a_pretrained_model_gives_the_same_next_token_with_padding(self):
        from huggingface_hub import snapshot_download

        try:
            folder = snapshot_download(PRETRAINED, allow_patterns=["config.json", "*.safetensors"])
        except Exception as error:
            raise unittest.SkipTest(f"{PRETRAINED} cannot be downloaded") from error
        self.baseline(f"""
            from transformers import LlamaForCausalLM
            llm = LlamaForCausalLM.from_pretrained(
                {folder!r}, attn_implementation="eager", num_hidden_layers=4, dtype=torch.float32
            )
            ids = torch.tensor([[0, 0, 504, 3575, 282], [504, 3575, 282, 4649, 314]])
            for _ in range(12):
                with torch.no_grad():
                    logits = llm(ids, attention_mask=ids > 0).logits
                    tokens = logits.float()[:, -1].argmax(-1).tolist()
                print("tokens", tokens)
        """)
        self.assertEqual(self.trial("fused_attention").verdict, "same")
        before = self.trial("").output.splitlines()[-1]
        run = self.trial("last_token_logits,fused_attention")
        self.assertEqual(run.verdict, "same")
        self.assertRegex(run.lines["caveat"][0][1], "^For fused_attention: Passing")
        self.assertIn("tokens", before)
        self.assertEqual(self.run_pasted(run).splitlines()[-1], before)

    def test_logits_stay_whole_for_a_program_that_uses_them(self):
        for use in (
            "logits[:, :-1].sum()",
            "logits[:, -1], logits.argmax(-1)",
            "logits[0, 3]",
            "torch.save(logits.cpu(), 'kept'); torch.load('kept')",
            "import copy; copy.deepcopy(logits)",
        ):
            warm_up = "torch.set_grad_enabled(False)\nfor _ in range(6): llm(ids)\n"
            source = f"{warm_up}for _ in range(30): logits = llm(ids).logits; {use}"
            run = self.baseline(source, header=TINY)
            words = [run.offers[remedy] for remedy in ("last_token_logits", "fused_attention")]
            self.assertEqual(words, ["no", "in_use"])

    def test_attention_stays_plain_under_a_hook_of_the_users(self):
        source = """
            llm.set_attn_implementation("eager")
            llm.model.layers[0].{}.register_forward_hook(lambda *_: None)
            for _ in range(30): llm(ids, output_hidden_states=True)
        """
        for part, word in (("self_attn", "no"), ("mlp", "yes")):
            run = self.baseline(source.format(part), header=TINY)
            self.assertEqual(run.offers["fused_attention"], word)

    def test_generate_gets_a_static_cache(self):
        source = """
            for _ in range(12):
                llm.generate(ids, min_new_tokens=5, max_new_tokens=5, do_sample=True)
        """
        self.write(source, header=TINY)
        run = self.trial("", MEMPROF_TRIAL_SECONDS="60")
        self.assertEqual(
            run.only("step"), ["one token of generate(), with its share of the prefill"]
        )
        self.assertEqual(int(run.only("time")[2]) % 5, 0)
        trial = self.trial("cuda_graphs")
        self.assertEqual(trial.pasted, ['llm.generation_config.cache_implementation = "static"'])
        self.assertEqual((trial.places, trial.verdict), ({self.line_of("for _")}, "same"))
        self.assertIn("No CUDA graph was replayed", trial.only("note")[0])

    def step_ns_after_a_slow_call(self, first_token_ms, tokens, is_on_gpu):
        source = f"""
            import time
            from memprof_torch.trial import pace, phases
            phases.Pace = lambda baseline, _: pace.Pace(baseline, {is_on_gpu})
            def tick(*_):
                global now_ns
                now_ns += 10**6 * (10 if call else {first_token_ms})
            now_ns, time.monotonic_ns = 0, lambda: now_ns
            time.perf_counter_ns = time.monotonic_ns
            llm.register_forward_hook(tick)
            for call in range(100):
                llm.generate(ids, min_new_tokens={tokens}, max_new_tokens={tokens})
        """
        self.write(source, header=TINY)
        return [int(self.trial("", MEMPROF_TRIAL_SECONDS="2").only("time")[0]) for _ in range(2)]

    def test_a_slow_first_call_of_generate_is_not_timed(self):
        self.assertEqual(self.step_ns_after_a_slow_call(400, 30, False), [10**7] * 2)

    def test_a_very_slow_first_call_is_waited_for_on_a_gpu_alone(self):
        self.assertEqual(self.step_ns_after_a_slow_call(540, 64, True), [10**7] * 2)
        self.assertEqual(self.step_ns_after_a_slow_call(540, 64, False), [540 * 10**6] * 2)

    @needs("accelerate")
    def test_trainer_gets_its_optimizer_by_its_arguments(self):
        source = """
            from transformers import Trainer, TrainingArguments
            settings = TrainingArguments(
                "out", max_steps=30, gradient_accumulation_steps=2, optim="adamw_torch",
                per_device_train_batch_size=1, gradient_checkpointing=True, report_to=[],
            )
            rows = [dict.fromkeys(("input_ids", "labels"), ids[0, : 2 + n % 5]) for n in range(60)]
            trainer = Trainer(llm, settings, train_dataset=rows)
            trainer.train()
            print(trainer.optimizer.param_groups[0]["fused"])
        """
        run = self.baseline(source, header=TINY)
        self.assertEqual(run.only("step"), ["one optimizer step of 2 forward passes"])
        trial = self.trial("fused_optimizer")
        self.assertEqual(trial.pasted, ['settings.optim = "adamw_torch_fused"'])
        self.assertEqual(trial.verdict, "same")
        self.assertEqual(list(self.folder.glob("out/checkpoint*")), [])
        self.assertIn("True", self.run_pasted(trial).split())
