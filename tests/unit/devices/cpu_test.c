/* The CPU's report, from a made-up /proc and /sys. */
#include "devices/cpu.h"
#include "lib/common/file.h"
#include "tests/support/unit.h"

/* Pairs of path and text, ending with NULL, on a machine of 64 GiB with 60 available. */
static struct cpu_device probe(const char *const *files)
{
    static const char *const machine[] = {
        "proc/meminfo", "MemTotal:       67108864 kB\nMemFree: 1 kB\nMemAvailable:   62914560 kB\n",
        "proc/cpuinfo", "model\t\t: 1\nmodel name\t: Some CPU\nflags\t\t: fpu fma4 avx2 f16c\n\n",
        NULL};
    char root[] = "/tmp/kennel-cpu-XXXXXX";
    struct err err;
    assert_non_null(mkdtemp(root));
    for (int list = 0; list < 2; list++) {
        for (const char *const *file = list ? files : machine; *file; file += 2) {
            char *path = xasprintf("%s/%s", root, file[0]), *folder = path_folder(path);
            assert_int_equal(folder_create(folder, &err), 0);
            assert_int_equal(file_publish(path, file[1], strlen(file[1]), PUBLISH_VOLATILE, &err),
                             0);
            free(folder);
            free(path);
        }
    }
    struct cpu_device cpu;
    cpu_probe(root, &cpu);
    assert_int_equal(file_remove_tree(root, &err), 0);
    return cpu;
}

#define V2_MOUNT "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n"

TEST(without_a_cgroup_the_machine_is_the_limit)
{
    struct cpu_device cpu = probe((const char *[]){NULL});
    assert_string_equal(cpu.name, "Some CPU");
    assert_string_equal(cpu.features, "AVX2 F16C");
    assert_int_equal(cpu.total_bytes, 64 * GIB);
    assert_int_equal(cpu.free_bytes, 60 * GIB);
    assert_int_equal(cpu.limit_bytes, 0);
    assert_in_range(cpu.cores, 1, cpu.logical_cores);
}

TEST(under_v2_an_ancestor_limits_too_and_page_cache_is_free)
{
    /* clang-format off */
    struct cpu_device cpu = probe((const char *[]){
        "proc/self/cgroup", "0::/team.slice/kennel.service\n",
        "proc/self/mountinfo", V2_MOUNT,
        "sys/fs/cgroup/team.slice/kennel.service/memory.max", "max\n",
        "sys/fs/cgroup/team.slice/kennel.service/cpu.max", "150000 100000\n",
        "sys/fs/cgroup/team.slice/cpu.max", "max 100000\n",
        "sys/fs/cgroup/team.slice/memory.max", "8000000\n",
        "sys/fs/cgroup/team.slice/memory.current", "5000000\n",
        "sys/fs/cgroup/team.slice/memory.stat", "anon 1\ninactive_file 300\nactive_file 2000000\n",
        NULL});
    /* clang-format on */
    assert_int_equal(cpu.total_bytes, 8000000);
    assert_int_equal(cpu.free_bytes, 5000300);
    assert_true(cpu.core_limit == 1.5);
    assert_int_equal(cpu.cores, 1);
}

TEST(in_a_v2_container_the_root_group_limits_and_so_does_memory_high)
{
    /* clang-format off */
    struct cpu_device cpu = probe((const char *[]){
        "proc/self/cgroup", "0::/\n",
        "proc/self/mountinfo", V2_MOUNT,
        "sys/fs/cgroup/memory.max", "9000\n",
        "sys/fs/cgroup/memory.high", "7000\n",
        "sys/fs/cgroup/memory.current", "7500\n",
        NULL});
    /* clang-format on */
    assert_int_equal(cpu.limit_bytes, 7000);
    assert_int_equal(cpu.free_bytes, 0);
}

TEST(in_a_v1_container_the_group_is_mounted_as_the_root)
{
    /* clang-format off */
    struct cpu_device cpu = probe((const char *[]){
        "proc/self/cgroup", "5:cpuset:/other\n4:memory:/docker/abc/job\n3:cpu,cpuacct:/docker/abc\n",
        "proc/self/mountinfo",
            ("1 0 0:1 /other /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
            "2 0 0:2 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"
            "3 0 0:3 /docker/abc /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"),
        "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n",
        "sys/fs/cgroup/memory/job/memory.limit_in_bytes", "4000\n",
        "sys/fs/cgroup/memory/job/memory.usage_in_bytes", "3000\n",
        "sys/fs/cgroup/memory/job/memory.stat", "inactive_file 1\ntotal_inactive_file 500\n",
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n",
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n",
        NULL});
    /* clang-format on */
    assert_int_equal(cpu.limit_bytes, 4000);
    assert_int_equal(cpu.free_bytes, 1500);
    assert_true(cpu.core_limit == 0.5);
    assert_int_equal(cpu.cores, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_a_cgroup_the_machine_is_the_limit),
        cmocka_unit_test(under_v2_an_ancestor_limits_too_and_page_cache_is_free),
        cmocka_unit_test(in_a_v2_container_the_root_group_limits_and_so_does_memory_high),
        cmocka_unit_test(in_a_v1_container_the_group_is_mounted_as_the_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
