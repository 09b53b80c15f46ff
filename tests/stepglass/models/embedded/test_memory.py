import pytest

from stepglass.models.embedded.memory import free_memory

V2 = {
    "a/memory.max": "1000\n",
    "a/memory.current": "700\n",
    "a/memory.stat": "anon 500\nactive_file 50\ninactive_file 150\n",
    "a/b/memory.max": "max\n",
}
V1 = {  # as a container sees it: its own group is the root
    "memory/memory.limit_in_bytes": "1000\n",
    "memory/memory.usage_in_bytes": "700\n",
    "memory/memory.stat": "total_active_file 50\ntotal_inactive_file 150\n",
}


@pytest.mark.parametrize(("groups", "files"), [("0::/a/b\n", V2), ("5:cpu:/\n4:memory:/docker/1f\n", V1)])
def test_a_cgroups_limit_counts_and_its_page_cache_is_free(tmp_path, groups, files):
    for name, text in (files | {"groups": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert free_memory(tmp_path / "groups", tmp_path) == 500


def test_without_cgroups_the_systems_figure_counts(tmp_path):
    assert free_memory(tmp_path / "none", tmp_path) > 10e6
