#!/usr/bin/env bash
# Gathers the photographs that the shipped priors learn from into a new folder. Needs Debian 12.
# docs/licences.md credits them.
set -euo pipefail
mkdir "$1"
out=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
apt-get download lomiri-wallpapers-16.04 lomiri-wallpapers-20.04 plasma-workspace-wallpapers \
  mate-backgrounds palapeli-data tuxpaint-data gcompris-qt-data
for package in *.deb; do dpkg -x "$package" .; done
mkdir whole
for name in Bridge Dragonfly Kleiber Picture_0B Picture_1A Wine aitzgorri free friends greentock \
  life picosdeeuropa seeding sunset; do
  cp usr/share/backgrounds/"$name"_by_*.jpg whole
done
for name in BytheWater ColdRipple ColorfulCups EveningGlow FallenLeaf Grey Kite OneStandsOut Path; do
  cp "usr/share/wallpapers/$name/contents/images/2560x1600.jpg" "whole/$name.jpg"
done
cp usr/share/{backgrounds/mate/nature,palapeli/collection,tuxpaint/templates}/*.jpg whole
samples=$(python -c 'import skimage; print(skimage.__path__[0])')/data
cp "$samples"/{astronaut,brick,camera,chelsea,coffee,gravel}.png "$samples/rocket.jpg" whole
python - "$out" <<'END'
"""Reduces each to 512 pixels on its short side. GCompris keeps its own in Qt resource files."""
import io, re, sys
from pathlib import Path
from PIL import Image

found = {path.stem: Image.open(path) for path in Path("whole").iterdir()}
for name in ("erase", "explore_monuments", "explore_world_animals", "explore_farm_animals"):
    packed = Path(f"usr/share/gcompris-qt/rcc/{name}.rcc").read_bytes()
    for number, head in enumerate(re.finditer(rb"RIFF(....)WEBP", packed, re.DOTALL)):
        end = head.start() + 8 + int.from_bytes(head[1], "little")
        picture = Image.open(io.BytesIO(packed[head.start() : end]))
        if picture.mode == "RGB" and min(picture.size) >= 256:  # the rest are icons and maps
            found[f"{name}-{number}"] = picture
for name, picture in found.items():
    picture.thumbnail([round(n * 512 / min(picture.size)) for n in picture.size])
    picture.convert("RGB").save(Path(sys.argv[1], f"{name}.jpg"), quality=95, subsampling=0)
END
