"""When each remedy for plain PyTorch is offered, and what its lines do."""

from harness import HEADER, Trials, needs

CNN = """
class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(4, 4, 3, padding=1), nn.BatchNorm2d(4)
        self.norm.running_mean.normal_()
    def forward(self, x):
        return {body}
model = nn.Sequential(Block(), Block(), nn.Sequential(nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4))).eval()
{setup}
with torch.no_grad():
    for _ in range(30):
        output = model(torch.randn(2, 4, 5, 5))
print(sum(isinstance(part, nn.BatchNorm2d) for part in model.modules()), output.is_contiguous())
"""

# Inductor takes long on a CPU, so only one test goes further than Dynamo.
DYNAMO_ONLY = f"""{HEADER}import functools
def announce(graph, inputs, **options):
    print("compiled", *options.values())
    return graph
torch.compile = functools.partial(torch.compile, backend=announce)
"""

TRAINING = """
class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.calls = nn.Linear(4, 4), "a"
    def forward(self, x):
        {line}
        return self.linear(x).relu()
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers, self.head = nn.ModuleList(Block() for _ in range(3)), nn.Linear(4, 1)
    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return self.head(x)
net = Net()
optimizer = torch.optim.AdamW(net.parameters(), fused={fused})
{setup}
for _ in range(40):
    (net(torch.randn(256, 4)) - 1).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
"""


def cnn(body="self.norm(self.conv(x)).relu()", setup=""):
    return CNN.format(body=body, setup=setup)


def training(line="", fused=None, setup=""):
    return TRAINING.format(line=line, fused=fused, setup=setup)


def offered(run):
    return {remedy for remedy, word in run.offers.items() if word == "yes"}


@needs("torch")
class Convolutions(Trials):
    def test_weights_that_do_not_exist_yet_are_left_alone(self):
        run = self.baseline("""
            model = nn.Sequential(nn.LazyConv2d(4, 3), nn.LazyBatchNorm2d(), nn.Conv2d(4, 4, 3))
            model.eval()
            for _ in range(30): model(torch.randn(2, 4, 7, 7))
        """)
        for remedy in ("no_grad", "fold_batch_norm", "channels_last"):
            self.assertIn("lazy modules", run.reasons[remedy])
        self.assertIn("compile", offered(run))

    def test_a_fault_in_one_remedy_leaves_the_others_on_offer(self):
        setup = "import memprof_torch.trial.remedies as r; r.channels_last.edits = lambda _: 1 / 0"
        run = self.baseline(CNN.format(body="self.norm(self.conv(x))", setup=setup))
        self.assertEqual(
            (run.offers["channels_last"], run.offers["fold_batch_norm"]), ("no", "yes")
        )
        self.assertIn("ZeroDivisionError", run.reasons["channels_last"])

    def test_folding_and_channels_last_together(self):
        compiling = {"compile", "compile_blocks", "max_autotune"}
        expected = {"fold_batch_norm", "channels_last", "bf16_autocast", *compiling}
        self.assertEqual(offered(self.baseline(cnn())), expected)
        self.assertEqual(self.trial("bf16_autocast").verdict, "same")
        run = self.trial("channels_last,fold_batch_norm")
        self.assertEqual(run.verdict, "same")
        self.assertEqual(self.run_pasted(run), "0 False\n")

    def test_a_norm_is_folded_only_into_the_convolution_that_feeds_it(self):
        for body in ("self.conv(self.norm(x).relu()) + x", "self.norm(self.conv(x).relu_())"):
            self.baseline(cnn(body))
            run = self.trial("fold_batch_norm")
            self.assertEqual(run.verdict, "same")
            self.assertEqual(self.run_pasted(run), "2 True\n")

    def test_an_evaluation_in_a_program_that_will_train_is_not_folded(self):
        run = self.baseline(cnn(setup="sgd = torch.optim.SGD(model.parameters())"))
        self.assertEqual({run.offers["fold_batch_norm"], run.offers["no_grad"]}, {"no"})
        self.assertIn("optimizer", run.only("note")[0])

    def test_a_norm_with_a_hook_is_kept(self):
        self.baseline(cnn(setup="model[1].norm.register_forward_hook(lambda *_: None)"))
        self.assertEqual(self.run_pasted(self.trial("fold_batch_norm")), "1 True\n")

    def test_what_is_in_use_or_would_change_training_is_not_offered(self):
        run = self.baseline(cnn(setup="model.train().to(memory_format=torch.channels_last)"))
        words = [run.offers[remedy] for remedy in ("channels_last", "no_grad", "fold_batch_norm")]
        self.assertEqual(words, ["in_use", "in_use", "no"])


@needs("torch")
class Optimizers(Trials):
    def test_step_counts_from_a_checkpoint_move_to_the_device(self):
        resume = (
            "checkpoint = optimizer.state_dict()\n"
            "zeros = torch.zeros(4, 4)\n"
            "moments = dict(step=torch.tensor(9.0), exp_avg=zeros, exp_avg_sq=zeros + 1)\n"
            "optimizer.load_state_dict({**checkpoint, 'state': {0: moments}})"
        )
        self.baseline(training(setup=resume))
        run = self.trial("fused_optimizer")
        self.assertEqual(run.pasted[-1], '    state["step"] = state["step"].to(weight.device)')
        self.assertEqual((run.places, run.verdict), ({self.line_of("range(40)")}, "same"))

    def test_moments_from_a_checkpoint_keep_the_weights_in_their_layout(self):
        source = """
            model = nn.Sequential(nn.Conv2d(4, 4, 3), nn.Conv2d(4, 4, 3))
            optimizer = torch.optim.SGD(model.parameters(), momentum=0.9)
            state = {0: dict(momentum_buffer=torch.randn(4, 4, 3, 3))}
            %s optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
            for _ in range(30):
                model(torch.randn(2, 4, 5, 5)).sum().backward()
                optimizer.step()
        """
        runs = [self.baseline(source % f"{resumes} and") for resumes in (False, True)]
        self.assertEqual([run.offers["channels_last"] for run in runs], ["yes", "no"])

    def test_state_that_belongs_to_no_weight(self):
        run = self.baseline(training(setup="optimizer.state['k'] = 0"))
        self.assertEqual(run.only("step"), ["one optimizer step"])


@needs("torch")
class Precision(Trials):
    def test_a_graph_without_a_model_has_no_place_for_tf32(self):
        run = self.baseline("""
            from memprof_torch.trial import hooks
            torch.cuda.get_device_capability = lambda _: (9, 0)
            for step in range(30):
                hooks._on_replay(torch)
                hooks._run.program.device = torch.device("cuda", 0)
        """)
        self.assertEqual((run.only("step"), offered(run)), (["one replay of a CUDA graph"], set()))


@needs("torch")
class ChangingShapes(Trials):
    def on_pretended_gpu(self, model, length, setup=""):
        return self.baseline(f"""
            import os
            def edits_on_gpu(program):
                program.device, device = torch.device("cuda", 0), program.device
                try: return edits(program)
                finally: program.device = device
            if "MEMPROF_TRIAL" in os.environ:
                from memprof_torch.trial.remedies import static_shapes
                edits, static_shapes.edits = static_shapes.edits, edits_on_gpu
            model = {model}.eval()
            {setup}
            for step in range(30): model(torch.randn(2, 4, {length}, 4)[0])
            print(torch.backends.cuda.cudnn_sdp_enabled(), torch.backends.cudnn.benchmark)
        """)

    def test_attention_stops_planning(self):
        encoder = "nn.TransformerEncoderLayer(4, 2, 8)"
        self.on_pretended_gpu(encoder, "3 + step", "torch.backends.cuda.enable_cudnn_sdp(True)")
        run = self.trial("static_shapes")
        self.assertEqual((run.verdict, len(run.pasted)), ("same", 1))
        self.assertEqual(self.run_pasted(run), "False False\n")

    def test_convolutions_stop_tuning(self):
        self.on_pretended_gpu(
            "nn.Conv2d(4, 4, 1)", "3 + step", "torch.backends.cudnn.benchmark = True"
        )
        self.assertEqual(
            self.trial("static_shapes").pasted, ["torch.backends.cudnn.benchmark = False"]
        )

    def test_where_no_setting_helps(self):
        run = self.on_pretended_gpu("nn.Conv2d(4, 4, 1)", "3 + step")
        self.assertIn("Pad or resize", run.reasons["static_shapes"])
        run = self.on_pretended_gpu("nn.TransformerEncoderLayer(4, 2, 8)", "3")
        self.assertIn("keep their shapes", run.reasons["static_shapes"])


@needs("torch")
class Compiling(Trials):
    def test_the_model_its_blocks_or_chosen_layers(self):
        baseline = self.baseline(training(), header=DYNAMO_ONLY)
        blocks = [path for path, _ in baseline.lines["block"]]
        self.assertEqual(blocks, ["layers.0", "layers.1", "layers.2"])
        head = "net.head.forward = torch.compile(net.head.forward.__func__).__get__(net.head)"
        for remedy, layers, lines in (
            ("max_autotune", "", ['net.compile(mode="max-autotune-no-cudagraphs")']),
            ("compile_blocks", "", ["for block in net.layers:", "    block.compile()"]),
            ("compile_blocks", "*.1\nhead", ["net.layers[1].compile()", head]),
        ):
            run = self.trial(remedy, MEMPROF_TRIAL_LAYERS=layers)
            self.assertEqual((run.pasted, run.verdict), (lines, "same"))
            self.assertIn("compiled", run.output)
            self.assertIn(["compiling", "0"], run.lines["phase"])
        self.trial("compile_blocks", fails="not_applicable", MEMPROF_TRIAL_LAYERS="tail")

    def test_a_copy_of_a_model_with_a_wrapped_forward_runs_its_own_weights(self):
        source = """
            import copy, pickle
            model = nn.Sequential(nn.Linear(4, 1, bias=False))
            for _ in range(30):
                model(torch.ones(4))
            best, loaded = copy.deepcopy(model), pickle.loads(pickle.dumps(model))
            nn.init.zeros_(model[0].weight)
            print([bool(net(torch.ones(4))) for net in (model, best, loaded)])
        """
        self.baseline(source, header=DYNAMO_ONLY)
        run = self.trial("compile,bf16_autocast")
        self.assertIn("compiled", run.output)
        self.assertGreater(float(run.only("outputs")[1]), 0)
        self.assertIn("[False, True, True]", self.run_pasted(run))

    def test_torchscript_and_fx_graphs(self):
        for making in ("script(model)", "trace(model, x, check_trace=False)"):
            run = self.baseline(f"""
                model, x = nn.Linear(4, 4), torch.ones(4)
                model = torch.jit.{making}
                for _ in range(30):
                    model(x)
            """)
            self.assertIn("TorchScript", run.reasons["compile"])
            self.assertEqual(self.trial("no_grad").verdict, "same")
        for setup in (
            "model[2] = torch.jit.script(model[2])",
            "model = torch.fx.symbolic_trace(model)",
        ):
            self.baseline(cnn(setup=setup), header=DYNAMO_ONLY)
            run = self.trial("compile")
            self.assertEqual(run.verdict, "same")
            self.assertIn("compiled", run.output)

    def test_a_model_that_recompiles_in_every_step(self):
        self.baseline(training('self.calls += "a"'), header=DYNAMO_ONLY)
        self.assertEqual(self.trial("compile", fails="recompiles").lines["time"], [])

    def test_what_is_compiled_already(self):
        for setup in (
            "net = torch.compile(net)",
            "forward = net; net = torch.compile(lambda x: forward(x))",
        ):
            run = self.baseline(training(fused=True, setup=setup), header=DYNAMO_ONLY)
            self.assertEqual(run.only("step"), ["one optimizer step"])
            self.assertEqual({run.offers["compile"], run.offers["fused_optimizer"]}, {"in_use"})
            self.assertIn("inductor.max_autotune = True", self.trial("max_autotune").pasted)

    def test_inductor_draws_other_dropout_so_only_the_loss_is_compared(self):
        quick = (
            "import torch._inductor.config as config\n"
            "config.cpp.vec_isa_ok = config.cpp_cache_precompile_headers = False"
        )
        self.baseline(training("x = nn.functional.dropout(x, 0.1)", setup=quick))
        self.arguments = ["program.py"]
        run = self.trial(
            "compile_blocks,fused_optimizer",
            MEMPROF_CAPTURE=str(self.folder),
            MEMPROF_TRIAL_LAYERS="layers.0",
            TORCHINDUCTOR_CACHE_DIR=str(self.folder / "inductor"),
            TORCHINDUCTOR_COMPILE_THREADS="1",
        )
        self.assertEqual(run.verdict, "similar", run.lines["outputs"])
        self.assertIn("dropout", run.only("outputs")[3])
        (log,) = self.folder.glob("*.torch")
        self.assertIn("\tinductor::cpp_", log.read_text())
        self.assertNotIn("\nnote\t", log.read_text())
