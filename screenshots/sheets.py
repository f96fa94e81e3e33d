#!/usr/bin/env python3
"""Draws the Overview beside btop, for judging a change to the screen by eye.

    sudo screenshots/sheets.py PMCTOP FOLDER [MACHINE...]

Each sheet has one machine at one size, in the dark, light and mono themes and in ASCII. `this` is the machine that runs
the script, and any other is one of lab/machines. btop always shows this machine's processes.
"""

import sys
import time
from contextlib import ExitStack
from pathlib import Path

from picture import DARK, LIGHT, Terminal
from PIL import Image

LAB = Path(__file__).resolve().parent.parent / "lab"
PMCTOP, FOLDER = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
MACHINES = sys.argv[3:] or ["this", "core-i7-12700k", "xeon-skylake", "epyc-9754"]
SIZES = [(80, 24), (120, 40), (200, 60)]
LOOKS = {"--theme dark": DARK, "--theme light": LIGHT, "--theme mono": DARK, "--theme dark --ascii": DARK}
ACROSS, GAP = 2, 8
SECONDS_TO_FILL = 15


def sheet(pictures):
    width, height = (size + GAP for size in pictures[0].size)
    whole = Image.new("RGB", (ACROSS * width, -(-len(pictures) // ACROSS) * height), "#808080")
    for place, picture in enumerate(pictures):
        whole.paste(picture, (place % ACROSS * width, place // ACROSS * height))
    return whole


FOLDER.mkdir(parents=True, exist_ok=True)
for machine in MACHINES:
    prefix, name = ("", "this machine") if machine == "this" else (f"{LAB}/simulate {machine} --vary --", f"simulated {machine}")
    with ExitStack() as stack:
        peer = stack.enter_context(Terminal(f"{prefix} btop", SIZES[0]))
        ours = {flags: stack.enter_context(Terminal(f"{prefix} {PMCTOP} -d 0.4 {flags}", SIZES[0])) for flags in LOOKS}
        for terminal in ours.values():
            terminal.wait_for("busy")
        time.sleep(SECONDS_TO_FILL)
        for size in SIZES:
            for terminal in [peer, *ours.values()]:
                terminal.resize(size)
            time.sleep(3)
            pictures = [terminal.picture(f"{name}, {flags}", LOOKS[flags]) for flags, terminal in ours.items()]
            pictures.insert(1, peer.picture("btop"))
            sheet(pictures).save(FOLDER / f"{machine}-{size[0]}x{size[1]}.png")
