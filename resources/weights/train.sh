#!/usr/bin/env bash
# Trains the shipped weights again, in a new folder: train.sh istaholo|prior FOLDER
set -euo pipefail
here=$(dirname "$(realpath "$0")")
mkdir "$2"
cd "$2"
export OMP_NUM_THREADS=1 # sums round differently on other counts of threads
case $1 in
istaholo)
  unlensed train simulated --steps 7000 --batch 4 --device cpu --precision full -o istaholo
  ;;
prior)
  "$here/photographs.sh" photographs
  common=(photographs --batch 12 --device cpu --precision full)
  unlensed train "${common[@]}" --network prior --steps 14000 -o first
  unlensed train "${common[@]}" --start first --steps 8000 --learning-rate 0.0015 --seed 1 -o prior
  ;;
esac
echo "Copy $2/$1/weights.safetensors to $here/$1.safetensors"
