"""Selecting a grader profile by name or file, and the record of which images a fitted profile has seen."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from zoo.core.errors import ZooError
from zoo.core.profiles import Profile, ProfileSet
from zoo.files.folders import cache_folder
from zoo.files.hashing import key_of
from zoo.files.records import Format
from zoo.files.writing import write_text

PROFILE_FORMAT = Format(Profile)
_MAX_FILE_SIZE = 1_000_000  # bytes


def resolve_profile(value: str | Path, profiles: ProfileSet) -> Profile:
    """Return the profile that `value` names: one of `profiles`, or a file that was fitted to the same weights."""
    path = Path(value).expanduser()
    if str(value) in profiles.weights or not (path.is_file() or path.suffix or isinstance(value, Path)):
        return profiles.get_profile(str(value))
    if not path.is_file() or path.stat().st_size > _MAX_FILE_SIZE:
        raise ZooError(f"{path} is not a profile file. `zoo calibrate` writes one, as profile.json in its results.")
    profile = PROFILE_FORMAT.read(path)
    if not profiles.basis_id or profile.basis_id != profiles.basis_id:
        raise ZooError(f"{path} was fitted to other weights. Pass those with --weights, or run `zoo calibrate` again.")
    weight_count = profiles.weight_count
    if not profile.is_valid(len(profiles.level_steps), weight_count):
        raise ZooError(f"{path} is damaged: expected {weight_count} finite weights for each structure.")
    return profile


def record_fitted_images(profile: Profile, image_hashes: Iterable[str]) -> None:
    """Store the hashes in the private cache. The profile file omits them, since a hash can identify a patient."""
    with suppress(ZooError, OSError):  # The results directory has its own copy.
        write_text(_get_record_path(profile), "\n".join(sorted(image_hashes)))


def read_fitted_images(profile: Profile) -> set[str]:
    """Return the hashes of the images that `profile` was fitted to on this machine."""
    path = _get_record_path(profile) if profile.fit else None
    return set(path.read_text(encoding="ascii").split()) if path and path.exists() else set()


def _get_record_path(profile: Profile) -> Path:
    return cache_folder() / "profiles" / f"{key_of(profile.basis_id, profile.name)}.txt"
