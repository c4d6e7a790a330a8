"""Draws a report's pages: the summary, then each key slice plain and explained."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from models.scan import Array
from models.verdict import Outcome
from worker.panels import SIDE, Panel
from worker.reporting import wording
from worker.result import Result, SourceImage

Colour = tuple[int, int, int]
WIDTH, HEIGHT = 2 * SIDE, 768
OUTLINE: Colour = (0, 229, 255)
_WHITE, _GREY, _TRACK, _AMBER = (240, 240, 240), (170, 176, 184), (48, 52, 58), (255, 190, 60)
_BANNERS: dict[Outcome, Colour] = {
    Outcome.TUMOUR: (176, 58, 10),
    Outcome.NO_TUMOUR: (18, 86, 150),
    Outcome.INCONCLUSIVE: (122, 96, 10),
    Outcome.NOT_ASSESSED: (72, 76, 84),
}
_OPPOSITE = {"L": "R", "P": "A", "F": "H"}
_MARGIN, _BANNER, _FOOTER = 24, 120, 680


@dataclass(frozen=True, eq=False)
class Drawing:
    pixels: Array
    source: SourceImage | None
    orientation: str


def draw_pages(
    result: Result, panels: Sequence[Panel], cautions: Sequence[str], revised: bool
) -> list[Drawing]:
    keys = [
        (number, lesion, image)
        for number, lesion in enumerate(result.shown, 1)
        for image in lesion.key_images
    ]
    first = next((lesion.key_images[0] for lesion in result.visible), result.reference)
    pages = [
        Drawing(
            _summary(result, panels[:1], first, cautions, revised),
            first,
            panels[0].orientation if panels else "",
        )
    ]
    for (number, lesion, image), panel in zip(keys, panels, strict=False):
        facts = wording.lesion_facts(lesion, result.outcome is Outcome.TUMOUR)
        sheet = _Sheet(result, wording.lesion_name(result, number), facts, revised)
        sheet.panel(panel, 0, wording.location(result, image), outline=False, heat=False)
        drawn = "Outline and heat map" if lesion.outline else "Heat map"
        sheet.panel(panel, SIDE, f"{drawn} (yellow is strongest)", outline=True, heat=True)
        pages.append(Drawing(np.array(sheet.image), image, panel.orientation))
    return pages


def _summary(
    result: Result,
    panels: Sequence[Panel],
    image: SourceImage | None,
    cautions: Sequence[str],
    revised: bool,
) -> Array:
    sheet = _Sheet(result, wording.headline(result), wording.qualifier(result), revised)
    for panel in panels:
        sheet.panel(
            panel,
            0,
            wording.location(result, image) if image else "",
            outline=bool(result.shown),
            heat=any(not lesion.outline for lesion in result.shown),
        )
    left, top = SIDE + _MARGIN, _BANNER + _MARGIN
    for number, lesion in enumerate(result.shown[:3], 1):
        kind = lesion.tumour_type != result.tumour_type
        top = sheet.text(wording.lesion_name(result, number), left, top, 16, _GREY)
        top = (
            sheet.text(
                _capital(wording.lesion_facts(lesion, kind) or "not measured"),
                left,
                top,
                30 if number == 1 else 20,
                _WHITE,
            )
            + 8
        )
    if len(result.shown) > 3:
        top = sheet.text(
            f"{len(result.shown) - 3} more on the following images", left, top, 16, _GREY
        )
    if not result.shown:
        top = sheet.text("Series", left, top, 16, _GREY)
        top = sheet.text(wording.series_facts(result), left, top, 20, _WHITE) + 8
    top += 12
    for name, probability in wording.stated_probabilities(result).items():
        sheet.bar(_capital(wording.CLASS_NAMES[name]), probability, left, top)
        top += 32
    for caution in cautions:
        top = sheet.text(caution, left, top + 8, 17, _AMBER)
    return np.array(sheet.image)


def _capital(words: str) -> str:
    return words[:1].upper() + words[1:]


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


class _Sheet:
    """A page with its banner and the footer that every page carries."""

    def __init__(self, result: Result, title: str, subtitle: str, revised: bool) -> None:
        self.image = Image.new("RGB", (WIDTH, HEIGHT))
        self._draw = ImageDraw.Draw(self.image)
        self._draw.rectangle((0, 0, WIDTH, _BANNER - 1), _BANNERS[result.outcome])
        self.text(title, _MARGIN, 12, 46, _WHITE)
        self.text(_capital(subtitle), _MARGIN, 76, 22, _WHITE)
        stamps = ["REVISED"] * revised + ["RESEARCH"] * (result.mode != "clinical")
        self._draw.text(
            (WIDTH - _MARGIN, 14), "\n".join(stamps), _WHITE, _font(24), "ra", align="right"
        )
        self._draw.line((0, _FOOTER, WIDTH, _FOOTER), _TRACK)
        top = self.text(wording.UNVERIFIED, _MARGIN, _FOOTER + 8, 18, _WHITE)
        top = self.text(wording.NOT_ASSESSED, _MARGIN, top, 16, _GREY)
        self.text(f"neurotrust, model {result.model}", _MARGIN, top, 14, _GREY)

    def text(self, words: str, left: int, top: int, size: int, colour: Colour) -> int:
        """Write wrapped text, and return where the next line would begin."""
        lines = [""]
        for word in words.split():
            longer = f"{lines[-1]} {word}".strip()
            if lines[-1] and left + _font(size).getlength(longer) > WIDTH - _MARGIN:
                lines.append(word)
            else:
                lines[-1] = longer
        for line in lines:
            self._draw.text((left, top), line, colour, _font(size))
            top += round(size * 1.35)
        return top

    def bar(self, label: str, probability: float, left: int, top: int) -> None:
        start, end = left + 180, WIDTH - _MARGIN - 64
        self.text(label, left, top, 19, _WHITE)
        self._draw.rectangle((start, top + 4, end, top + 20), _TRACK)
        self._draw.rectangle(
            (start, top + 4, start + probability * (end - start), top + 20), _WHITE
        )
        self._draw.text(
            (WIDTH - _MARGIN, top), wording.percent(probability), _WHITE, _font(19), "ra"
        )

    def panel(self, panel: Panel, left: int, caption: str, *, outline: bool, heat: bool) -> None:
        top = _BANNER + 12
        self.image.paste(Image.fromarray(overlay(panel.layers, outline, heat)), (left, top))
        self._draw.text(
            (left + SIDE // 2, top + SIDE + 8), _capital(caption), _GREY, _font(17), "ma"
        )
        self._draw.line((SIDE, _BANNER, SIDE, _FOOTER), _TRACK, 2)
        if panel.orientation:
            across, down = panel.orientation[0], panel.orientation[1]
            near, middle, far = 16, SIDE // 2, SIDE - 16
            places = {
                _OPPOSITE[across]: (2 * near, middle),
                across: (far - near, middle),
                _OPPOSITE[down]: (middle, near),
                down: (middle, far),
            }
            for letter, (x, y) in places.items():
                self._draw.text(
                    (left + x, top + y),
                    letter,
                    _AMBER,
                    _font(26),
                    "mm",
                    stroke_width=2,
                    stroke_fill="black",
                )


def overlay(layers: Array, outline: bool, heat: bool) -> Array:
    grey, mask, strength = (np.ascontiguousarray(layers[..., i]) for i in range(3))
    pixels = np.dstack([grey] * 3)
    if heat:
        colours = cv2.cvtColor(cv2.applyColorMap(strength, cv2.COLORMAP_PLASMA), cv2.COLOR_BGR2RGB)
        opacity = np.clip(strength / np.float32(255) - 0.15, 0, 0.5)
        pixels = cv2.blendLinear(pixels, colours, 1 - opacity, opacity)
    if outline:
        contours, _ = cv2.findContours(
            (mask > 127).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )
        cv2.drawContours(pixels, contours, -1, OUTLINE, 2)
    return pixels
