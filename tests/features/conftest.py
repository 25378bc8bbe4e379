import io

import pytest

from rankings.features.imports.importing import import_file
from rankings.features.imports.options import make_options


@pytest.fixture
def load(engine):
    def import_content(board, content, name="plays.csv", dry_run=False, progress=lambda *_: None, **options):
        file = io.BytesIO(content if isinstance(content, bytes) else content.encode())
        return import_file(board.slug, name, file, make_options(options), "tester", dry_run=dry_run, progress=progress)

    return import_content


@pytest.fixture
def small_batches(monkeypatch):
    """Reduces the batch sizes, so that a few rows span several batches."""
    monkeypatch.setattr("rankings.features.imports.checking.BATCH_SIZE", 3)
    monkeypatch.setattr("rankings.engine.write.batch_sizing.BUSY_BATCH_SIZE", 2)
    monkeypatch.setattr("rankings.engine.write.batch_sizing.IDLE_BATCH_SIZE", 2)
