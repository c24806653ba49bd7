import os
import subprocess
import sys

import pytest

from mlpcli.common import resources


@pytest.fixture
def write_cgroups(tmp_path, monkeypatch):
    def write(membership, files):
        for name, content in (files | {"membership": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)

    monkeypatch.setattr(resources, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(resources, "_CGROUP_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    resources._read_cpu_quotas.cache_clear()
    yield write
    resources._read_cpu_quotas.cache_clear()


def test_cgroup_v2_limits_come_from_the_tightest_ancestor(write_cgroups):
    files = {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000", "a/memory.max": "max", "a/b/memory.max": "5000"}
    write_cgroups("0::/a/b\n", files)
    assert (resources.get_cpu_count(), resources.get_cpu_count(2), resources.get_memory_limit()) == (3, 2, 5000)


@pytest.mark.parametrize(("quota", "expected"), [("400000", 4), ("-1", 64)])
def test_cgroup_v1_limits(write_cgroups, quota, expected):
    files = {
        "cpu,cpuacct/job/cpu.cfs_quota_us": quota,
        "cpu,cpuacct/job/cpu.cfs_period_us": "100000",
        "memory/job/memory.limit_in_bytes": "7000",
    }
    write_cgroups("4:cpu,cpuacct:/job\n3:memory:/job\n", files)
    assert (resources.get_cpu_count(), resources.get_memory_limit()) == (expected, 7000)


def test_cpu_count_follows_python_cpu_count():
    code = "from mlpcli.common.resources import get_cpu_count; print(get_cpu_count())"
    assert subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHON_CPU_COUNT": "1"}) == b"1\n"
