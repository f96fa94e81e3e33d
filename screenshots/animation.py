#!/usr/bin/env python3
"""Makes the README's animation from the real binary: the Overview of the demo in which a core gets hot.

    screenshots/animation.py PMCTOP
"""

import sys
from pathlib import Path

from picture import Terminal
from PIL import Image

SIZE = (100, 32)
# The demo has 50 samples, and the core reaches its limit in about the 25th.
SAMPLES = range(15, 41)
FRAME_MS, LAST_FRAME_MS = 300, 4000
COLOURS = 48

with Terminal(f"{Path(sys.argv[1]).resolve()} demo hot-core --theme dark", SIZE) as terminal:
    terminal.wait_for("ffmpeg")
    # Back to the start, on to the sample before the first, and then play.
    terminal.press("Space", *["["] * 25, *["."] * (SAMPLES[0] - 2), "Space")
    screens = []
    for sample in SAMPLES:
        terminal.wait_for(f"{sample}/50")
        screens.append(terminal.contents())
    frames = [terminal.picture("emulated machine, played faster", contents=screen) for screen in screens]

# One palette for all frames lets the file hold only what changes.
palette = frames[-1].quantize(COLOURS, Image.Quantize.FASTOCTREE)
frames = [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
durations = [FRAME_MS] * (len(frames) - 1) + [LAST_FRAME_MS]
frames[0].save(Path(__file__).with_name("overview.gif"), save_all=True, append_images=frames[1:], duration=durations, loop=0)
