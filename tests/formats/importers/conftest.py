import json

import pytest

from mutascope.errors import BadInput
from mutascope.formats.importers import read_any


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads bytes, text or a JSON value as the server does: from a file whose name shows no format."""
    path = tmp_path_factory.mktemp("upload") / "nameless"

    def read(content, **options):
        text = content if isinstance(content, (str, bytes)) else json.dumps(content)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        try:
            return read_any(path, name="The upload", **options)
        except BadInput as error:
            assert error.__cause__ is None, "a reader crashed, and only the last guard caught it"
            assert str(error).startswith("The upload ")
            assert str(path.parent) not in str(error)
            raise

    return read
