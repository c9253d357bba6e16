"""Reads exported files back with independent programs."""

import base64
import json
import re
import shutil
import subprocess
import zlib
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

from netloupe.render.export import plan
from netloupe.viewer.exporting import FORMATS

SCHEMA = Path(__file__).parents[2] / "docs" / "export.schema.json"
SVG = "{http://www.w3.org/2000/svg}"


def exported(model, format, **options):
    return FORMATS[format].to_bytes(plan(model, **options))


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def recorded(html):
    """The entries of an HTML file, by key."""
    data = json.loads(re.search(rb'type="application/json">(.*?)</script>', html)[1])
    chunks = [json.loads(zlib.decompress(base64.b64decode(chunk))) for _, chunk in data["recording"]["chunks"]]
    return {key: entry for chunk in chunks for key, entry in chunk.items()}


def through(command, content):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    done = subprocess.run(command, input=content, capture_output=True, check=True)
    return done.stdout


def valid_json(content):
    document = json.loads(content, parse_constant=pytest.fail)
    jsonschema.Draft202012Validator(json.loads(SCHEMA.read_bytes())).validate(document)
    return document
