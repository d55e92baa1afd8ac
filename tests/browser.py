"""Headless Chromium, for the report's tests and its picture in the README."""

import os
import shutil

from selenium import webdriver

DRIVER = shutil.which("chromedriver")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars"
).split()


def chromium():
    options = webdriver.ChromeOptions()
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS + ["--no-sandbox"] * as_root:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(DRIVER))


def show(browser, page, width, height=900):
    screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.get(page.absolute().as_uri())
