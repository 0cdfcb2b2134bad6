#include "tests/support/installed.h"

#include "tests/support/mock_gpus.h"
#include "tests/support/tmux.h"

#include <unistd.h>

/* Root's own Python may be out of that user's reach, so the system's comes first on PATH. */
const char *as_user(void)
{
    const char *environment = "env HOME=$SCRATCH PATH=/usr/bin:/bin";
    if (geteuid() != 0)
        return environment;
    shell_ok("chown -R nobody $SCRATCH");
    return format("setpriv --reuid nobody --regid nogroup --clear-groups %s", environment);
}

static void assert_records(const char *program)
{
    /* The user gets a copy of the mock, since the checkout may be closed to them. */
    shell_ok("%s cp -r \"$LD_LIBRARY_PATH\" $SCRATCH/mock", mock_gpus());
    const char *parts =
        shell_ok("%s cd $SCRATCH/job; %s LD_LIBRARY_PATH=$SCRATCH/mock "
                 "MEMPROF_CUPTI=$SCRATCH/mock/libcupti.so"
                 " %s record -- sh -c '../mock/program steps:10; echo \"$CUDA_INJECTION64_PATH\";"
                 " python3 -c \"import memprof_torch; print(memprof_torch.__file__)\"' > parts &&"
                 " grep -cF \"$(realpath $SCRATCH)/\" parts",
                 mock_gpus(), as_user(), program);
    assert_string_equal(parts, "2\n");
    assert_near(sql_number("SELECT read_bytes FROM layers WHERE layer = 'big'"), 400e6, 0.1);
}

void assert_does_main_job(const char *binary)
{
    shell_ok("mkdir $SCRATCH/job && cp -r tests/data/ascend/worker_ascend_pt $SCRATCH/job/dump");
    const char *program = format("\"$SCRATCH/%s\"", binary), *user = as_user();
    const char *memprof = format("cd $SCRATCH/job; %s %s", user, program);
    shell_ok("%s import dump", memprof);
    assert_contains(shell_ok("%s report", memprof), "LAYER");
    assert_contains(shell_ok("%s help views", memprof), "MEMPROF-VIEWS(7)");
    assert_contains(shell_ok("%s demo --db demo.db", memprof), "measured");
    assert_contains(shell_ok("%s advise --db demo.db", memprof), "[compile]");

    tmux_start(80, 24, format("cd $SCRATCH/job; %s TERM=xterm-unheard-of %s demo", user, program));
    expect("Overview");
    press("Q");
    expect("status 0");

    assert_records(program);
}
