"""Simulated samples: square, repeating patches of complex transmittance."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np


class Cell(NamedTuple):
    y_um: float
    x_um: float
    radius_um: float
    peak_phase: float


class Element(NamedTuple):
    """Three bars that lie across, and to their right three upright ones, 7 bars further on."""

    group: int
    number: int
    bar_um: float
    top_um: float
    left_um: float
    """Like `top_um`, from the middle of the patch."""


def chart_elements(groups: range, left_um: float) -> Iterator[Element]:
    """The groups of the USAF 1951 chart, side by side from this place on."""
    for group in groups:
        widest_um = 500 / 2**group
        top_um = -17 * widest_um
        for number in range(1, 7):
            bar_um = 500 / 2 ** (group + (number - 1) / 6)
            yield Element(group, number, bar_um, top_um, left_um + 4 * widest_um)
            top_um += 7 * bar_um
        left_um += 19 * widest_um + 10


USAF_ELEMENTS = tuple(chart_elements(range(4, 9), -620))
FINE_ELEMENTS = tuple(chart_elements(range(7, 10), -75))


def usaf_chart(
    size: int, pitch_um: float, elements: Sequence[Element] = USAF_ELEMENTS
) -> np.ndarray:
    """Chrome bars on clear glass."""
    edges_um, middle_um = np.arange(size + 1) * pitch_um, size * pitch_um / 2

    def covered(start_um: float, length_um: float) -> np.ndarray:
        return np.diff(edges_um.clip(start_um, start_um + length_um)) / pitch_um

    def bars(start_um: float, bar_um: float) -> np.ndarray:
        return np.asarray(sum(covered(start_um + k * bar_um, bar_um) for k in (0, 2, 4)))

    columns, rows, labels = list[np.ndarray](), list[np.ndarray](), np.zeros((size, size), np.uint8)
    for group, number, bar_um, top_um, left_um in elements:
        y_um, x_um, widest_um = middle_um + top_um, middle_um + left_um, 500 / 2**group
        if number == 1:
            _label(labels, group, x_um + 3 * bar_um, y_um - bar_um, 4 * bar_um, pitch_um)
        columns += covered(x_um, 5 * bar_um), bars(x_um + 7 * bar_um, bar_um)
        rows += bars(y_um, bar_um), covered(y_um, 5 * bar_um)
        _label(labels, number, x_um - 4 * widest_um, y_um + 4 * bar_um, 3 * bar_um, pitch_um)
    chrome = np.array(rows, np.float32).T @ np.array(columns, np.float32) + labels / np.float32(255)
    return np.asarray(1 - 0.95 * chrome.clip(0, 1), np.complex64)


def cell_layout(side_um: float) -> list[Cell]:
    """One cell in the middle and the rest scattered, no two touching."""
    rng, spacing_um = np.random.default_rng(1951), 70.0
    places = np.arange(-(side_um // (2 * spacing_um)) + 1, side_um // (2 * spacing_um)) * spacing_um
    cells = [Cell(side_um / 2, side_um / 2, 7.0, 1.0)]
    for y_um in places:
        for x_um in places:
            if (y_um or x_um) and rng.random() < 0.6:
                y, x = side_um / 2 + np.array([y_um, x_um]) + rng.uniform(-24, 24, 2)
                cells.append(Cell(y, x, rng.uniform(4, 9), rng.uniform(0.5, 1.5)))
    return cells


def phase_cells(size: int, pitch_um: float) -> np.ndarray:
    """Transparent spheres, which delay the light in proportion to their thickness."""
    field = np.ones((size, size), np.complex64)
    centres_um = (np.arange(size) + 0.5) * pitch_um
    for cell in cell_layout(size * pitch_um):
        y, x = ((centres_um - at) / cell.radius_um for at in (cell.y_um, cell.x_um))
        rows, columns = np.flatnonzero(abs(y) < 1), np.flatnonzero(abs(x) < 1)
        thickness = np.sqrt((1 - y[rows, None] ** 2 - x[columns] ** 2).clip(0))
        field[np.ix_(rows, columns)] *= np.exp(1j * cell.peak_phase * thickness)
    return field


def blank(size: int, pitch_um: float) -> np.ndarray:
    return np.ones((size, size), np.complex64)


SAMPLES: dict[str, Callable[[int, float], np.ndarray]] = {
    "usaf": usaf_chart,
    "fine-chart": partial(usaf_chart, elements=FINE_ELEMENTS),
    "cells": phase_cells,
    "blank": blank,
}


def add_dome(
    heights: np.ndarray, place_yx: np.ndarray, radius: float, volume: float | None = None
) -> None:
    """Add half an ellipsoid, 1 high or of this volume, to a repeating patch. In its pixels."""
    rows, columns = (np.arange(math.floor(at - radius), math.ceil(at + radius)) for at in place_yx)
    y, x = rows[:, None] + 0.5 - place_yx[0], columns + 0.5 - place_yx[1]
    dome = np.sqrt((1 - (y**2 + x**2) / radius**2).clip(0))
    scale = 1 if volume is None else volume / max(dome.sum(), 1e-9)
    heights[np.ix_(rows % len(heights), columns % len(heights))] += scale * dome


def _label(
    canvas: np.ndarray, digit: int, x_um: float, y_um: float, height_um: float, pitch_um: float
) -> None:
    height = max(round(height_um / pitch_um), 3)
    font, thickness = cv2.FONT_HERSHEY_SIMPLEX, max(height // 7, 1)
    corner = round(x_um / pitch_um), round(y_um / pitch_um)
    cv2.putText(canvas, str(digit), corner, font, height / 22, 255, thickness, cv2.LINE_AA)
