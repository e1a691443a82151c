#!/usr/bin/env bash
# Trains the shipped weights again, in a new folder: train.sh istaholo|broad|prior|prior-ii FOLDER
set -euo pipefail
here=$(dirname "$(realpath "$0")")
mkdir "$2"
cd "$2"
export OMP_NUM_THREADS=1 # sums round differently on other counts of threads
case $1 in
istaholo)
  common=(simulated --batch 4 --device cpu --precision full)
  unlensed train "${common[@]}" --steps 26000 -o first
  unlensed train "${common[@]}" --start first --steps 8000 --learning-rate 0.002 --seed 1 -o istaholo
  ;;
broad)
  common=(simulated --network broad --batch 4 --device cpu --precision mixed)
  unlensed train "${common[@]}" --steps 7000 -o first
  unlensed train "${common[@]}" --start first --steps 3600 --learning-rate 0.002 --seed 1 -o broad
  ;;
prior)
  "$here/photographs.sh" photographs
  common=(photographs --batch 12 --device cpu --precision full)
  unlensed train "${common[@]}" --network prior --steps 14000 -o first
  unlensed train "${common[@]}" --start first --steps 8000 --learning-rate 0.0015 --seed 1 -o prior
  ;;
prior-ii)
  "$here/photographs.sh" photographs
  common=(photographs --network prior-ii --batch 3 --device cpu --precision full)
  unlensed train "${common[@]}" --start "$here/prior.safetensors" --steps 820 --learning-rate 0.001 -o first
  unlensed train "${common[@]}" --start first --steps 1274 --learning-rate 0.0007 --seed 1 -o prior-ii
  ;;
esac
echo "Copy $2/$1/weights.safetensors to $here/$1.safetensors"
