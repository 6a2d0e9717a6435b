"""Which file `apply` writes for each that it is given."""

from collections import Counter
from pathlib import Path

from weathersyn._utils.output import check_apart
from weathersyn.datasets.paths import IMAGE_SUFFIXES, fold, is_image, list_files
from weathersyn.errors import WeathersynError, listing

_PLAYABLE = ".mp4", ".m4v", ".mov", ".mkv", ".webm"
_VIDEOS = *_PLAYABLE, ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".wmv", ".flv", ".3gp", ".h264", ".ogv"


def is_video(name: str) -> bool:
    return name.lower().endswith(_VIDEOS)


def pair_files(source: Path, out: Path, overwrite: bool, notes: list[str]) -> dict[str, tuple[Path, Path]]:
    """Each file's input and output, by its name. Nothing is written unless every output is free."""
    if not source.exists():
        raise WeathersynError(f"{source}: no such file or folder")
    if source.is_dir():
        check_apart(out, [source])
        if out.is_file() or (not out.exists() and (is_image(out.name) or is_video(out.name))):
            raise WeathersynError(f"{source} is a folder, so the output must be one too, and not {out}")
        names = list_files(source)
        jobs = {name: (source / name, out / _written_name(name)) for name in names if is_image(name) or is_video(name)}
        if not jobs:
            raise WeathersynError(f"{source}: there is no photo or video in it")
        if others := [name for name in names if name not in jobs]:
            notes.append(f"Not copied, as they are no photos or videos: {listing(others, 3)}.")
    else:
        allowed = _PLAYABLE if is_video(source.name) else IMAGE_SUFFIXES
        target = out / _written_name(source.name) if out.is_dir() or not out.suffix else out
        if target.suffix.lower() not in allowed:
            raise WeathersynError(f"{target}: the output of {source.name} must end in one of {', '.join(allowed)}")
        jobs = {source.name: (source, target)}
    counts = Counter(fold(str(target)) for path, target in jobs.values())
    for path, target in jobs.values():
        if path.name != target.name and counts[fold(str(target))] > 1:
            raise WeathersynError(f"{path} and another file would both be written as {target}; rename one")
        if target.exists() and path.exists() and target.samefile(path):
            raise WeathersynError(f"{target} is the input, which is never written to; choose another name")
        if target.exists() and not overwrite:
            raise WeathersynError(f"{target} exists. Choose another name, or replace it with `overwrite=True`")
    return jobs


def _written_name(name: str) -> str:
    """Its own, unless that is of a kind of video that browsers do not play."""
    return f"{name.rpartition('.')[0]}.mp4" if is_video(name) and not name.lower().endswith(_PLAYABLE) else name
