#!/usr/bin/env bash
# Builds the package, installs it with the given Python outside the checkout, and uses it as a user would.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

mkdir source
cp -r "$checkout"/{grow_core,pyproject.toml,README.md,LICENSE} source
"$1" -m venv env
PATH=$scratch/env/bin:$PATH
pip wheel --quiet --no-deps --wheel-dir . ./source
rm -r source
pip install --quiet --no-compile ./*.whl

export PYTHONWARNINGS=error::DeprecationWarning
python -c 'from PIL import Image
Image.effect_mandelbrot((512, 512), (-0.8, 0, -0.6, 0.2), 250).point(lambda level: 40 + 0.7 * level).save("in.png")'
grow-watermark mark in.png -o fractal.jpg --message "a message that needs the ledger" --keys first
grow-watermark key export default -o backup.txt --keys first
grow-watermark key import backup.txt --keys second
for keys in first second; do
  grow-watermark read fractal.jpg --json --keys $keys | python -c 'import json, sys
report = json.load(sys.stdin)
assert report["message"] == "a message that needs the ledger", report
assert report["matches"][0]["work"]["name"] == "fractal.jpg", report'
done
echo "The package marks, reads, names the work and restores a key on $(python --version)."
