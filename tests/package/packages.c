/* Each way to get memprof gives one that does the main job, away from this checkout. Two of them
 * build it afresh, so `make test-package` runs these and `make test` does not. */
#include "tests/support/mock_gpus.h"
#include "tests/support/support.h"

#define RELEASE "memprof-" MEMPROF_VERSION

/* The make that runs this test passes its settings on, and they suit only the checkout. */
#define MAKE_AFRESH "MAKEFLAGS= make -s -j$(nproc) BUILD=build CFLAGS=-O0"

/* `binary` is below the scratch folder, as must be the parts that it injects. */
static void assert_does_main_job(const char *binary)
{
    shell_ok("mkdir $SCRATCH/job && cp -r tests/data/ascend/worker_ascend_pt $SCRATCH/job/dump");
    const char *memprof = format("cd $SCRATCH/job; \"$SCRATCH/%s\"", binary);
    shell_ok("%s import dump", memprof);
    assert_contains(shell_ok("%s report", memprof), "LAYER");

    const char *parts =
        shell_ok("%s %s record -- sh -c 'program steps:10; echo \"$CUDA_INJECTION64_PATH\";"
                 " python3 -c \"import memprof_torch; print(memprof_torch.__file__)\"' > parts &&"
                 " grep -cF \"$(realpath $SCRATCH)/\" parts",
                 mock_gpus(), memprof);
    assert_string_equal(parts, "2\n");
    assert_contains(shell_ok("%s report", memprof), "big");
    assert_near(sql_number("SELECT read_bytes FROM layers WHERE layer = 'big'"), 400e6, 0.1);
}

TEST_CASE(an_installed_tree_can_be_moved)
{
    shell_ok("make -s install PREFIX=$SCRATCH/first && cd $SCRATCH && mv first 'moved tree' &&"
             " ln -s 'moved tree/bin/memprof' link");
    assert_does_main_job("link");
}

TEST_CASE(uninstall_removes_what_install_made)
{
    const char *where = "DESTDIR=\"$SCRATCH/a stage\" PREFIX=/opt/tools";
    const char *files = "cd \"$SCRATCH/a stage\" && find . -type f -printf '%p %m\\n'";
    const char *installed = shell_ok("umask 077; make -s install %s && %s", where, files);
    assert_contains(installed, "./opt/tools/bin/memprof 755\n");
    assert_contains(installed, "./opt/tools/lib/memprof/python/sitecustomize.py 644\n");
    assert_contains(installed, "./opt/tools/share/man/man1/memprof.1 644\n");
    assert_contains(installed, "./opt/tools/share/man/man7/memprof-views.7 644\n");
    assert_contains(installed, "./opt/tools/share/bash-completion/completions/memprof 644\n");
    assert_contains(installed, "./opt/tools/share/zsh/site-functions/_memprof 644\n");
    assert_string_equal(shell_ok("make -s uninstall %s && %s", where, files), "");
}

TEST_CASE(the_debian_package_works_wherever_it_is_unpacked)
{
    const char *package = "\"$(dirname \"$MEMPROF\")\"/memprof_" MEMPROF_VERSION "_*.deb";
    shell_ok("make -s deb && dpkg-deb --extract %s $SCRATCH/root", package);
    const char *depends = shell_ok("dpkg-deb --field %s Depends", package);
    assert_contains(depends, "libsqlite3-0");
    assert_lacks(depends, "cuda");
    assert_does_main_job("root/usr/bin/memprof");
}

TEST_CASE(the_tarball_builds_and_installs)
{
    shell_ok("make -s dist BUILD=$SCRATCH && cd $SCRATCH && tar xf " RELEASE ".tar.gz &&"
             " " MAKE_AFRESH " -C " RELEASE " install PREFIX=$SCRATCH/usr && rm -r " RELEASE);
    assert_does_main_job("usr/bin/memprof");
}

/* Tests what is committed, and so finds a file that was never added. */
TEST_CASE(a_clone_runs_the_demo_without_cuda_and_records_with_it)
{
    if (shell("test -e .git").status != 0)
        skip_because("this is not a git checkout");
    shell_ok("git clone --quiet \"file://$PWD\" $SCRATCH/clone");
    const char *make = "cd $SCRATCH/clone; " MAKE_AFRESH;
    assert_contains(shell_ok("%s demo CUDA_INCLUDE=", make), "measured");
    struct outcome outcome = shell("$SCRATCH/clone/build/memprof record -- true");
    assert_int_not_equal(outcome.status, 0);
    assert_contains(outcome.err, "built without the CUDA toolkit");

    assert_string_equal(shell_ok("%s all && git status --porcelain", make), "");
    assert_does_main_job("clone/build/memprof");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_installed_tree_can_be_moved),
        TEST(uninstall_removes_what_install_made),
        TEST(the_debian_package_works_wherever_it_is_unpacked),
        TEST(the_tarball_builds_and_installs),
        TEST(a_clone_runs_the_demo_without_cuda_and_records_with_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
