"""Simulated samples: square, repeating patches of complex transmittance."""

from typing import NamedTuple

import cv2
import numpy as np


class Cell(NamedTuple):
    y_um: float
    x_um: float
    radius_um: float
    peak_phase: float


def usaf_chart(size: int, pitch_um: float) -> np.ndarray:
    """Groups 4 to 8 of the USAF 1951 chart, side by side: chrome bars on clear glass."""
    edges_um = np.arange(size + 1) * pitch_um

    def covered(start_um: float, length_um: float) -> np.ndarray:
        return np.diff(edges_um.clip(start_um, start_um + length_um)) / pitch_um

    def bars(start_um: float, bar_um: float) -> np.ndarray:
        return np.asarray(sum(covered(start_um + k * bar_um, bar_um) for k in (0, 2, 4)))

    columns, rows, labels = [], [], np.zeros((size, size), np.uint8)
    left_um = size * pitch_um / 2 - 620
    for group in range(4, 9):
        widest_um = 500 / 2**group
        top_um = size * pitch_um / 2 - 17 * widest_um
        _label(labels, group, left_um + 7 * widest_um, top_um - widest_um, 4 * widest_um, pitch_um)
        for element in range(1, 7):
            bar_um = 500 / 2 ** (group + (element - 1) / 6)
            across_um, upright_um = left_um + 4 * widest_um, left_um + 4 * widest_um + 7 * bar_um
            columns.append(covered(across_um, 5 * bar_um))
            rows.append(bars(top_um, bar_um))
            columns.append(bars(upright_um, bar_um))
            rows.append(covered(top_um, 5 * bar_um))
            _label(labels, element, left_um, top_um + 4 * bar_um, 3 * bar_um, pitch_um)
            top_um += 7 * bar_um
        left_um += 19 * widest_um + 10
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


SAMPLES = {"usaf": usaf_chart, "cells": phase_cells, "blank": blank}


def _label(
    canvas: np.ndarray, digit: int, x_um: float, y_um: float, height_um: float, pitch_um: float
) -> None:
    height = max(round(height_um / pitch_um), 3)
    font, thickness = cv2.FONT_HERSHEY_SIMPLEX, max(height // 7, 1)
    corner = round(x_um / pitch_um), round(y_um / pitch_um)
    cv2.putText(canvas, str(digit), corner, font, height / 22, 255, thickness, cv2.LINE_AA)
