from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from stepglass.core.errors import Refused
from stepglass.core.options import Guest, Options
from stepglass.core.settings import Settings
from stepglass.core.store import Store
from stepglass.runtime.disk import DiskShares
from stepglass.runtime.quota import Quota
from tests.stepglass.runtime.cluster.cluster import postgres

pytestmark = pytest.mark.cluster


def test_reservations_at_once_keep_within_the_day_on_postgresql(tmp_path):
    def reserve(_):
        with suppress(Refused):
            return quota.reserve(1000)

    with postgres() as url:
        settings = Settings(data=tmp_path, database_url=url, daily_tokens=5000)
        with closing(Store(settings)) as store, ThreadPoolExecutor(10) as pool:
            quota = Quota(store, settings, Guest("ann", "a"), own_key=False)
            quota.admit()
            assert len(list(filter(None, pool.map(reserve, range(40))))) == 5
            store.create("c" * 32, "ann", Options())
            DiskShares(store, settings).check(quota.guest)
