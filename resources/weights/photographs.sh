#!/usr/bin/env bash
# Gathers the photographs that the shipped prior learns from into a new folder. Needs Debian 12.
# docs/licences.md credits them.
set -euo pipefail
mkdir "$1"
out=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
apt-get download lomiri-wallpapers-16.04 lomiri-wallpapers-20.04 plasma-workspace-wallpapers
for package in *.deb; do dpkg -x "$package" .; done
for name in Bridge Dragonfly Kleiber Picture_0B Picture_1A Wine aitzgorri free friends greentock \
  life picosdeeuropa seeding sunset; do
  cp usr/share/backgrounds/"$name"_by_*.jpg "$out"
done
for name in BytheWater ColdRipple ColorfulCups EveningGlow FallenLeaf Grey Kite OneStandsOut Path; do
  cp "usr/share/wallpapers/$name/contents/images/2560x1600.jpg" "$out/$name.jpg"
done
samples=$(python -c 'import skimage.data; print(skimage.data.data_dir)')
cp "$samples"/{astronaut,brick,camera,chelsea,coffee,gravel}.png "$samples/rocket.jpg" "$out"
