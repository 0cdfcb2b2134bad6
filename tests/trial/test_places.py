"""Where the lines go, and what they call the user's objects."""

from harness import STOPPED, Trials, needs

NO_GRAD = "{0}.requires_grad_(False)"


@needs("torch")
class Places(Trials):
    def check(self, source, before, lines, file="program.py", **options):
        self.baseline(source, **options)
        run = self.trial("no_grad")
        self.assertEqual((run.places, run.pasted), ({self.line_of(before, file)}, lines))
        self.assertEqual(run.verdict, "same")
        return run

    def test_lines_go_before_the_outermost_loop_and_do_what_the_trial_did(self):
        source = """
            def epoch(net):
                for step in range(10):
                    print(net(torch.ones(4)).requires_grad)
            def main():
                classifier = nn.Linear(4, 4)
                with torch.autocast("cpu", enabled=False):
                    for _ in range(3):
                        epoch(classifier)
            main()
        """
        run = self.check(source, "with torch", ["    " + NO_GRAD.format("classifier")])
        self.assertEqual(set(run.output.split()), {"False"})
        self.assertEqual(self.run_pasted(run).split(), ["False"] * 30)

    def test_a_function_that_runs_for_every_step_gets_no_line(self):
        source = """
            model = nn.Linear(4, 4)
            def step():
                model(torch.ones(4))
            step()  # warm-up
            for _ in range(30): step()
        """
        self.check(source, "warm-up", [NO_GRAD.format("model")])

    def test_a_model_that_is_made_in_a_loop_gets_its_line_inside_that_loop(self):
        source = """
            for width in (4, 4, 4):
                models = {"student": nn.Linear(width, 4)}
                for _ in range(6):
                    models["student"](torch.ones(width))
        """
        self.check(source, "for _", ["    " + NO_GRAD.format("models['student']")])

    def test_objects_that_a_method_makes_for_each_fold_get_their_lines_after_it(self):
        self.baseline("""
            class Folds:
                def set_up(self):
                    self.net = nn.Linear(4, 4)
                    self.adam = torch.optim.Adam(self.net.parameters())
                def run(self):
                    for fold in range(5):
                        self.set_up()
                        for _ in range(30):
                            self.net(torch.ones(4)).sum().backward()
                            self.adam.step()
            Folds().run()
        """)
        run = self.trial("fused_optimizer,bf16_autocast")
        self.assertEqual(run.places, {self.line_of("for _")})

    def test_a_global_that_a_function_sets_is_not_named_before_its_call(self):
        source = """
            def step():
                global model
                model = model or nn.Linear(4, 4)
                model(torch.ones(4))
            model = None
            list(map(lambda _: step(), range(30)))
        """
        self.baseline(source)
        self.assertEqual(self.trial("no_grad").places, {("", 0)})

    def test_an_imported_file_with_tabs_and_no_torch(self):
        engine = (
            "from torch import nn, ones\nclass Engine:\n\tdef run(self):\n"
            "\t\tself.net = nn.Linear(4, 4)\n\t\tfor _ in range(30):\n\t\t\tself.net(ones(4))\n"
        )
        lines = ["\t\t" + NO_GRAD.format("self.net")]
        source = "import engine\nengine.Engine().run()"
        self.check(source, "for _", lines, "engine.py", header="", engine=engine)
        self.assertEqual((self.folder / "engine.py").read_text(), engine)
        run = self.trial("bf16_autocast")
        self.assertEqual((run.pasted[0], run.verdict), ("\t\timport torch", "same"))

    def test_an_optimizer_that_a_framework_holds_is_found_by_where_it_is_made(self):
        self.baseline("""
            exec("def fit(net, configure):\\n adam = configure(net)\\n for _ in range(30):"
                 " net(torch.ones(4)).sum().backward(); adam.step()")
            def configure(net):
                return torch.optim.Adam(net.parameters())
            fit(nn.Linear(4, 4), configure)
        """)
        run = self.trial("fused_optimizer")
        self.assertEqual(run.places, {("", 0)})
        self.assertIn("({}:{})".format(*self.line_of("optim.Adam")), run.only("caveat")[1])

    def test_new_variables_leave_the_users_alone(self):
        self.baseline("""
            model, group = nn.Linear(4, 4), "mine"
            adam = torch.optim.Adam(model.parameters())
            for _ in range(30):
                model(torch.ones(4)).sum().backward()
                adam.step()
            print(group, adam.param_groups[0]["fused"])
        """)
        run = self.trial("fused_optimizer")
        self.assertEqual(run.pasted[0], "for group_ in adam.param_groups:")
        self.assertEqual(self.run_pasted(run), "mine True\n")


@needs("torch")
class NewPython(Trials):
    SOURCE = """
import inspect, sys
model = nn.Linear(4, 4)
for _ in range(30):
    print(__name__, model(torch.ones(4)).requires_grad, inspect.currentframe().f_lineno)
"""

    def test_a_script_keeps_its_name_and_line_numbers(self):
        self.baseline(self.SOURCE)
        self.arguments = ["program.py"]
        run = self.trial("no_grad")
        self.assertEqual((run.status, run.verdict), (STOPPED, "same"))
        self.assertEqual(set(run.output.splitlines()), {"__main__ False 7"})

    def test_a_program_without_a_file_gets_lines_without_a_place(self):
        self.baseline(f"exec({self.SOURCE.replace('model', 'net')!r}, dict(vars()))")
        run = self.trial("no_grad")
        self.assertEqual(run.places, {("", 0)})
        self.assertEqual(run.pasted, [NO_GRAD.format("model")])
        self.assertNotIn("True", run.output)
