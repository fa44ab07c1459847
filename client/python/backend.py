"""Builds the package, which is pure Python, as PEP 517 and PEP 660 ask."""

import base64
import hashlib
import io
import tarfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
RELEASE = f"{PROJECT['name']}-{PROJECT['version']}"
METADATA = f"""Metadata-Version: 2.1
Name: {PROJECT['name']}
Version: {PROJECT['version']}
Summary: {PROJECT['description']}
License: {PROJECT['license']}
Requires-Python: {PROJECT['requires-python']}
Classifier: Operating System :: POSIX :: Linux
Classifier: Typing :: Typed
""".encode()
WHEEL = b"Wheel-Version: 1.0\nGenerator: remit\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def read_files(*patterns: str) -> dict[str, bytes]:
    paths = sorted(path for pattern in patterns for path in ROOT.glob(pattern))
    return {str(path.relative_to(ROOT)): path.read_bytes() for path in paths}


def write_wheel(directory: str, files: dict[str, bytes]) -> str:
    name, info = f"{RELEASE}-py3-none-any.whl", f"{RELEASE}.dist-info"
    files = {**files, f"{info}/METADATA": METADATA, f"{info}/WHEEL": WHEEL}
    record = f"{info}/RECORD,,\n"
    for path, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        record += f"{path},sha256={digest},{len(content)}\n"
    with zipfile.ZipFile(Path(directory, name), "w") as wheel:
        for path, content in {**files, f"{info}/RECORD": record.encode()}.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    return write_wheel(wheel_directory, read_files("remit/*.py", "remit/py.typed"))


def build_editable(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    return write_wheel(wheel_directory, {"remit.pth": bytes(ROOT) + b"\n"})


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    name = f"{RELEASE}.tar.gz"
    files = read_files("backend.py", "pyproject.toml", "remit/*.py", "remit/py.typed")
    with tarfile.open(Path(sdist_directory, name), "w:gz") as archive:
        for path, content in {**files, "PKG-INFO": METADATA}.items():
            entry = tarfile.TarInfo(f"{RELEASE}/{path}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return name
