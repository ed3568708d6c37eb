"""Which grader profile a results directory uses, and which ones it used before."""

from dataclasses import dataclass, field

from zoo.core.profiles import Profile
from zoo.files.records import Format
from zoo.results.own_range import OwnRange

PROFILE_HISTORY, PROFILE_FILE = "calibration.json", "profile.json"


@dataclass
class ProfileChange:
    """
    Attributes:
        replaced_range: The range from `zoo agree --calibrate` that this change superseded. An undo restores it.
    """

    profile: Profile
    replaced_range: OwnRange | None = None


@dataclass
class ProfileHistory:
    """
    Attributes:
        changes: Oldest first. An undo removes the last one.
        fitted_images: By profile name, the hashes of the images that it was fitted to and of their patients' others.
            An undo keeps them, since an accepted outline may still be that profile's.
        fitted_profiles: By profile name, for the methods text.
    """

    changes: list[ProfileChange] = field(default_factory=list)
    fitted_images: dict[str, list[str]] = field(default_factory=dict)
    fitted_profiles: dict[str, Profile] = field(default_factory=dict)

    @property
    def active_profile(self) -> Profile:
        return self.changes[-1].profile if self.changes else Profile()


HISTORY_FORMAT = Format(ProfileHistory)
