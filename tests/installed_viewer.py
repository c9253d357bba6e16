"""Checks that an installed command draws the example: python installed_viewer.py PATH/TO/netloupe"""

import re
import shutil
import subprocess
import sys

from playwright.sync_api import sync_playwright


def main(command):
    with subprocess.Popen([command, "--no-browser"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+", server.stdout.readline()).group()
            with sync_playwright() as playwright:
                flags = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
                page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
                page.goto(url)
                page.get_by_role("button", name=re.compile("example", re.IGNORECASE)).click()
                page.wait_for_selector("body[data-state=ready] canvas#graph")
        finally:
            server.terminate()


if __name__ == "__main__":
    main(sys.argv[1])
