/* The mock GPUs of tests/mock, for tests of the commands that need one. */
#pragma once

/* Shell settings, ending with ';', that put the mock in place of NVIDIA's libraries and `program`
 * on PATH. Skips the test in a build without the CUDA toolkit. */
const char *mock_gpus(void);
