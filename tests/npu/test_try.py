"""`memprof try` with the torch_npu recorder."""

from harness import AscendHost, needs_torch


@needs_torch
class Try(AscendHost):
    def test_a_trial_is_a_session_with_bytes(self):
        # The trial comes out slower, so that no run is spent on confirming it.
        program = self.program("""
            import time
            class Slow(Net):
                def forward(self, x):
                    time.sleep(0 if torch.is_grad_enabled() else 0.02)
                    return super().forward(x)
            model = Slow().to("npu").eval()
            while True:
                model(torch.ones(8, 32))
        """)
        self.memprof("try", "--only", "no_grad", *program, MEMPROF_TRIAL_SECONDS="0.05")
        self.assertEqual(
            self.rows("SELECT session_id, baseline_id, outputs, level, bytes > 0 FROM trials"),
            [(2, 1, "same", "gm", 1)],
        )
        self.assertEqual(self.captures(), [])
