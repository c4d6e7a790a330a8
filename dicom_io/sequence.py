"""Which sequence a series is. Acquisition parameters decide; words fill in what they leave open."""

import re
import unicodedata
from enum import StrEnum

from dicom_io.frames import Frame
from dicom_io.identity import text
from dicom_io.unsuitable import Unsuitable, UnsuitableSeriesError


class Sequence(StrEnum):
    T1C = "mr-t1c"
    T1 = "mr-t1"
    T2 = "mr-t2"
    FLAIR = "mr-flair"
    OTHER_MR = "mr-other"
    CT = "ct"
    OTHER_CT = "ct-other"
    UNKNOWN = "unknown"


def _any_word(words: str, anywhere: str = "(?!)") -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{words})(?![a-z])|{anywhere}")


_LOCALIZER = _any_word(r"loc|locali[sz]\w+|survey|reperage|3 ?pl(?:ane)?|calibration", "scout")
_DERIVED = _any_word(
    r"sub|subs?tra\w+|soustraction|resta|sottrazione|mip|minip|mask|adc|e?adc|maps?|cb[vf]"
)
_DERIVED_TYPES = {
    "SUB", "SUBTRACTION", "MIP", "MAX_IP", "MIN_IP", "MAXIMUM", "PROJECTION IMAGE", "PJN", "ADC",
    "FA", "PERFUSION", "RCBF", "RCBV", "FIELD_MAP", "T1 MAP", "T2 MAP", "T1_MAP", "T2_MAP", "MASK",
    "SCREEN SAVE",
}  # fmt: skip
_NOT_ANATOMICAL = _any_word(
    r"tof|mra|mrv|pca?|swi|swan|dwi|dti|asl|dsc|dce|bold|b0|ciss|fiesta|b ?ffe|trufi|fmap",
    r"angio|perf|field ?map",
)
_T1 = _any_word(r"bravo|f?spgr|tfe|vibe|thrive|lava", r"t1(?!\d)|mp ?rage")
_T2 = _any_word("pd|stir", r"t2(?!\d)")
_AGENT = r"c|ce|cm|km|gd|gad\w*|contrast\w*|kontrast\w*|mdc|cte|civ|iv|inj\w*"
_PLAIN = _any_word(
    rf"pre(?! ?op)|pre(?:{_AGENT})|nati[vf]e?|plain|unenhanced|non ?enhanced|wo|w/o|without|"
    r"kontrasts[iı]z|s/c|"
    rf"(?:non?|ohne|sans|sin|sem|senza|zonder|bez|utan|uden|uten|ilman|"
    rf"avant|vor|before|s/) ?(?:{_AGENT})",
    r"(?<![a-z0-9])-c(?![a-z])|(?<![a-z])c-(?![a-z0-9])|"
    r"平扫|単純|造影前|조영 ?전|без (?:контраст|ку)",
)
_ENHANCED = _any_word(
    r"post(?! ?(?:op|fossa|surg|bio|rt|radi|proc|treat))|post(?:contrast\w*|gad\w*|gd|km)|"
    r"ce|km|gd|gad|gado\w*|contrast[eo]?|kontrast\w*|mdc|cte|civ|c/c|pg|inj|injection|injecte|enhanced|"
    r"dotarem|gadavist|multihance|prohance|magnevist|clariscan|omniscan",
    r"\+ ?c(?![a-z])|(?<![a-z])c ?\+|t1w? ?c(?![a-z])|t1w?(?:ce|gd|post)|\+$|"
    r"增强|造影|조영|контраст",
)
_NO_AGENT = re.compile(
    r"|no|none|n/?a|nil|nein|keine?s?|non|aucun|off|false|-+|0+(?:\.0*)? ?(?:ml|cc)?"
)
# GE's names; Siemens' codes from 50 up; Canon's and Philips' bone filters.
_SHARP_KERNEL = re.compile(
    r"BONE|EDGE|LUNG|DETAIL|ULTRA|[A-Z][A-Z]?(?<!FC)[5-9]\d(?!\d)|FC(?:3[015]|8[0-2])|(?:Y[A-F]|D|L)$"
)
_SOFT_KERNEL = re.compile(r"STANDARD|STD|SOFT|BRAIN|[HJ][A-Z]?[1-4]\d(?!\d)|FC[26]\d|U[A-C]$")
_BONE = _any_word(r"bones?|os|osseu\w+|osso|hueso|oseo|bot|sharp", r"knochen|骨|кост")
_SOFT = _any_word(r"soft|std|standard", r"weichteil|parench")
_CT_VASCULAR = _any_word(r"cta|ctv|ctp|bolus|monitoring|premonitoring")
_HEAD = _any_word(
    "head|brain|skull|kopf|schadel|hirn|tete|crane|craneo|cranio|cerebr[aeo]l?|encefalo"
)


def _fold(words: str) -> str:
    plain = "".join(c for c in unicodedata.normalize("NFKD", words) if not unicodedata.combining(c))
    folded = unicodedata.normalize("NFC", plain).casefold()
    return re.sub(r"[_.\s]+|(?<=[a-z0-9])-(?=[a-z0-9])", " ", folded).strip()


def _description(frame: Frame) -> str:
    """A protocol's name often covers the whole examination, so it only stands in for a blank."""
    return _fold(text(frame.dataset, "SeriesDescription") or text(frame.dataset, "ProtocolName"))


def check_is_acquisition(frame: Frame, by_name: bool = True, alone: bool = False) -> None:
    """Turn away localizers, and images computed from others."""
    description = _description(frame) if by_name else ""
    kinds = frame.words("ImageType", "FrameType")
    if _LOCALIZER.search(description):
        raise UnsuitableSeriesError(Unsuitable.LOCALIZER, "it is described as a localizer")
    if kinds & _DERIVED_TYPES or _DERIVED.search(description):
        raise UnsuitableSeriesError(
            Unsuitable.DERIVED, "it is a subtraction, projection, map or mask"
        )
    if "MOSAIC" in kinds:
        raise UnsuitableSeriesError(Unsuitable.UNSUPPORTED_SEQUENCE, "it is an echo-planar mosaic")
    if alone and recognise(frame)[0] is Sequence.CT:
        raise UnsuitableSeriesError(Unsuitable.LOCALIZER, "it is a single CT image")


def recognise(frame: Frame) -> tuple[Sequence, str]:
    """The sequence, and what told it, in words that quote nothing from the header."""
    if "CT" in frame.words("Modality"):
        return _recognise_ct(frame)
    description = _description(frame)
    if _NOT_ANATOMICAL.search(description):
        return Sequence.OTHER_MR, "it is described as a non-anatomical sequence"
    timed = _weighting_by_timing(frame)
    weighting = timed or _weighting_by_name(frame, description)
    basis = f"weighting from its {'timing' if timed else 'description'}"
    if weighting is not Sequence.T1:
        return weighting, basis
    enhanced, sign = _contrast(frame, description)
    return Sequence.T1C if enhanced else Sequence.T1, f"{basis}; {sign}"


def _recognise_ct(frame: Frame) -> tuple[Sequence, str]:
    """The kernel decides. A description such as "brain and bone" may cover the whole protocol."""
    kernels, description = (
        frame.words("ConvolutionKernel", "ConvolutionKernelGroup"),
        _description(frame),
    )
    if any(map(_SHARP_KERNEL.match, kernels)):
        return Sequence.OTHER_CT, "its kernel is for bone"
    if _NOT_ANATOMICAL.search(description) or _CT_VASCULAR.search(description):
        return Sequence.OTHER_CT, "it is described as angiography or perfusion"
    if _BONE.search(description) and not (
        _SOFT.search(description) or any(map(_SOFT_KERNEL.match, kernels))
    ):
        return Sequence.OTHER_CT, "it is described as for bone"
    return Sequence.CT, "its modality is CT"


def says_head(frame: Frame) -> bool:
    """What the header claims, for a series whose pixels cannot be judged."""
    keywords = ("BodyPartExamined", "StudyDescription", "SeriesDescription", "ProtocolName")
    return any(_HEAD.search(_fold(text(frame.dataset, keyword))) for keyword in keywords)


def _weighting_by_timing(frame: Frame) -> Sequence | None:
    repetition, echo = frame.first("RepetitionTime"), frame.echo_time
    inversion = frame.first("InversionTimes", "InversionTime") or 0
    kind = frame.words("ScanningSequence", "EchoPulseSequence")
    if "EP" in kind or "YES" in frame.words("EchoPlanarPulseSequence"):
        return Sequence.OTHER_MR
    if not repetition or not echo:
        return None
    if echo > 45:
        return Sequence.FLAIR if inversion > 1400 else Sequence.T2
    if kind & {"GR", "GRADIENT"}:
        prepared = (
            inversion > 0
            or "MP" in frame.words("SequenceVariant")
            or (frame.first("FlipAngle") or 90) < 16
        )
        steep = repetition < 60 or (repetition <= 500 and (frame.first("FlipAngle") or 90) >= 50)
        return Sequence.T1 if echo <= 10 and (prepared or steep) else Sequence.OTHER_MR
    if inversion:
        return Sequence.T1 if 300 <= inversion <= 1400 else Sequence.OTHER_MR
    if repetition <= 1000:
        return Sequence.T1
    # A long repetition time is proton density, unless an inversion went unrecorded.
    return None


def _weighting_by_name(frame: Frame, description: str) -> Sequence:
    if _T2.search(description):
        return Sequence.FLAIR if "flair" in description else Sequence.T2
    if _T1.search(description) or "T1" in frame.words("AcquisitionContrast"):
        return Sequence.T1
    return Sequence.FLAIR if "flair" in description else Sequence.OTHER_MR


def _contrast(frame: Frame, description: str) -> tuple[bool, str]:
    """Any sign of "plain" wins: scanners fill the agent in for a whole examination."""
    if _PLAIN.search(description) or "NO" in frame.words("ContrastBolusAgentAdministered"):
        return False, "it is marked as without contrast"
    agent = _fold(text(frame.dataset, "ContrastBolusAgent"))
    if (
        not (_NO_AGENT.fullmatch(agent) or _PLAIN.search(agent))
        or any(frame.values("ContrastBolusAgentSequence"))
        or frame.first("ContrastBolusVolume")
    ):
        return True, "contrast from its contrast tags"
    if _ENHANCED.search(description):
        return True, "contrast from its description"
    return False, "neither its tags nor its description mention contrast"
