#!/usr/bin/env python3
"""Makes the README's animation from the real binary: the Overview of the demo in which a core gets hot.

    screenshots/animation.py PMCTOP
"""

import sys
from pathlib import Path

from picture import Terminal
from PIL import Image, ImageChops

SIZE = (104, 35)
# The demo has 50 samples, and the core reaches its limit in about the 25th.
SAMPLES = range(17, 35)
FRAME_MS, LAST_FRAME_MS = 400, 4000
COLOURS = 63
UNCHANGED = COLOURS


def changed_pixels(before, after):
    indices = [Image.frombytes("L", frame.size, frame.tobytes()) for frame in (before, after)]
    change = after.copy()
    change.paste(UNCHANGED, mask=ImageChops.difference(*indices).point(lambda difference: 0 if difference else 255))
    return change


with Terminal(f"{Path(sys.argv[1]).resolve()} demo hot-core --theme dark", SIZE) as terminal:
    terminal.wait_for("ffmpeg")
    # Back to the start, on to the sample before the first, and then play.
    terminal.press("Space", *["["] * 25, *["."] * (SAMPLES[0] - 2), "Space")
    screens = []
    for sample in SAMPLES:
        terminal.wait_for(f"{sample}/50")
        screens.append(terminal.contents())
    frames = [terminal.picture("emulated machine, played faster", contents=screen) for screen in screens]

# With one palette, a frame need hold only the pixels that differ from the frame before.
together = Image.new("RGB", (frames[0].width, len(frames) * frames[0].height))
for place, frame in enumerate(frames):
    together.paste(frame, (0, place * frame.height))
palette = together.quantize(COLOURS, Image.Quantize.FASTOCTREE)
frames = [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
changes = [frames[0]] + [changed_pixels(before, after) for before, after in zip(frames, frames[1:])]
durations = [FRAME_MS] * (len(frames) - 1) + [LAST_FRAME_MS]
changes[0].save(Path(__file__).with_name("overview.gif"), save_all=True, append_images=changes[1:], duration=durations,
                loop=0, transparency=UNCHANGED, disposal=1, optimize=False)
