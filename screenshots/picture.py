"""Draws what a terminal shows as a PNG. Needs tmux, Pillow, pyte and the DejaVu fonts."""

import os
import re
import subprocess
import time

import pyte
from PIL import Image, ImageColor, ImageDraw, ImageFont

CELL_W, CELL_H, MARGIN = 9, 18, 12
FONTS = [ImageFont.truetype(f"DejaVuSansMono{style}.ttf", 15) for style in ("", "-Bold")]
NAMED = {"black": "000000", "white": "d5d9e0", "red": "e06c75", "green": "4fb86a", "brown": "d19a3c", "blue": "5c9cf0", "magenta": "c678dd", "cyan": "3fb1c0"}
DARK, LIGHT = ("#14161b", "#d5d9e0"), ("#fbfbf8", "#22252a")
BRAILLE = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]
# Which of left, right, up and down each frame glyph reaches.
FRAME = {"─": "lr", "│": "ud", "╭": "rd", "╮": "ld", "╯": "lu", "╰": "ru", "├": "udr", "└": "ur",
         "┤": "udl", "┴": "lru", "┬": "lrd", "┌": "rd", "┐": "ld", "┘": "lu"}
# pyte drops the attribute for dim text, so that is passed to it as italics.
DIM = re.compile(r"(\x1b\[(?:[01];)*)2(?=(?:;[47])*m)")


class Terminal:
    """A command in a tmux server of its own."""

    def __init__(self, command, size):
        self.size, self.socket = size, f"pmctop-picture-{os.getpid()}-{time.monotonic_ns()}"
        self.tmux("-u", "-f", "/dev/null", "new-session", "-d", "-x", str(size[0]), "-y", str(size[1]),
                  f"env TERM=xterm-256color LANG=C.UTF-8 {command}; sleep 600")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")

    def tmux(self, *words):
        return subprocess.run(["tmux", "-L", self.socket, *words], check=True, capture_output=True, text=True).stdout

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", key)
            time.sleep(0.08)

    def resize(self, size):
        self.size = size
        self.tmux("resize-window", "-x", str(size[0]), "-y", str(size[1]))

    def wait_for(self, text, seconds=60):
        end = time.monotonic() + seconds
        while text not in self.tmux("capture-pane", "-p"):
            if time.monotonic() > end:
                raise TimeoutError(f"'{text}' is not on the screen:\n" + self.tmux("capture-pane", "-p"))
            time.sleep(0.05)

    def contents(self):
        """With their colours, to be drawn later."""
        return self.tmux("capture-pane", "-p", "-e", "-N").rstrip("\n").replace("\n", "\r\n")

    def picture(self, caption="", colours=DARK, contents=None):
        screen = pyte.Screen(*self.size)
        pyte.Stream(screen).feed(DIM.sub(r"\g<1>3", contents or self.contents()))
        return draw_screen(screen, caption, colours)

    def save(self, path, caption="", colours=DARK):
        self.picture(caption, colours).quantize(128).save(path, optimize=True)


def rgb(name, default):
    return ImageColor.getrgb(default if name == "default" else "#" + NAMED.get(name.removeprefix("bright"), name))


def draw_glyph(pen, x, y, glyph, colour, bold):
    """Fonts leave gaps in blocks, dots and lines, which terminals draw themselves."""
    code, mid_x, mid_y = ord(glyph[0]), x + CELL_W // 2, y + CELL_H // 2
    if 0x2800 <= code <= 0x28FF:
        for bit, (column, row) in enumerate(BRAILLE):
            if code >> bit & 1:
                left, top = x + 1 + column * 4.5, y + 1 + row * 4.5
                pen.rectangle([left, top, left + 2, top + 2], colour)
    elif 0x2581 <= code <= 0x2588:
        pen.rectangle([x, y + CELL_H - round((code - 0x2580) * CELL_H / 8), x + CELL_W - 1, y + CELL_H - 1], colour)
    elif glyph in FRAME:
        ends = {"l": (x, mid_y), "r": (x + CELL_W, mid_y), "u": (mid_x, y), "d": (mid_x, y + CELL_H)}
        for side in FRAME[glyph]:
            pen.line([(mid_x, mid_y), ends[side]], colour)
    else:
        pen.text((x, y), glyph, colour, FONTS[bold])


def with_caption(image, caption):
    """Adds a line below the image, in the colour of its first pixel."""
    whole = Image.new("RGB", (image.width, image.height + CELL_H * bool(caption)), image.getpixel((0, 0)))
    whole.paste(image)
    ImageDraw.Draw(whole).text((whole.width - MARGIN, whole.height - 5), caption, "#8a8f98", FONTS[0], anchor="rd")
    return whole


def draw_screen(screen, caption, colours):
    paper, ink = colours
    height = screen.lines * CELL_H + 2 * MARGIN
    image = Image.new("RGB", (screen.columns * CELL_W + 2 * MARGIN, height), paper)
    pen = ImageDraw.Draw(image)
    for row in range(screen.lines):
        for column in range(screen.columns):
            cell, x, y = screen.buffer[row][column], MARGIN + column * CELL_W, MARGIN + row * CELL_H
            colour, behind = rgb(cell.fg, ink), rgb(cell.bg, paper)
            if cell.italics:
                colour = tuple((3 * front + 2 * back) // 5 for front, back in zip(colour, behind))
            if cell.reverse:
                colour, behind = behind, colour
            pen.rectangle([x, y, x + CELL_W - 1, y + CELL_H - 1], behind)
            if cell.data.strip():
                draw_glyph(pen, x, y, cell.data, colour, cell.bold)
            if cell.underscore:
                pen.line([(x, y + CELL_H - 2), (x + CELL_W, y + CELL_H - 2)], colour)
    return with_caption(image, caption)
