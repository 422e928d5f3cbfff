"""Headless Chromium, through Selenium. A test that imports it is skipped without them."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path
from typing import Any

import pytest

webdriver = pytest.importorskip("selenium.webdriver")


class Browser:
    """A dialog that the page opens makes the next call fail."""

    def __init__(self) -> None:
        # Given no driver, Selenium would download one.
        driver = shutil.which("chromedriver") or pytest.skip("not installed: chromedriver")
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which(os.environ.get("CHROMIUM", "chromium")) or ""
        for flag in ("--headless", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"):
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")  # which refuses root
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(options=options, service=webdriver.chrome.service.Service(driver))

    def open(self, page: Path, width: int = 1160) -> None:
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.driver.get(page.as_uri())

    def errors(self) -> list[str]:
        """What pages have thrown or logged since the last call, but for Chromium's hints on speed."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "rendering"]

    def requests(self) -> set[str]:
        """The addresses that pages have asked for since the last call."""
        events = (json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance"))
        return {it["params"]["request"]["url"] for it in events if it["method"] == "Network.requestWillBeSent"}

    def each(self, selector: str, expression: str) -> Any:
        """The value of a JavaScript expression for each element `it`."""
        script = f"return [...document.querySelectorAll(arguments[0])].map(it => {expression})"
        return self.driver.execute_script(script, selector)

    def texts(self, selector: str) -> Any:
        return self.each(selector, "it.innerText")

    def click(self, selector: str) -> None:
        self.driver.find_element("css selector", selector).click()

    def point_at(self, selector: str, share: float) -> Any:
        """Actions that start by moving to a share of the element's width, just inside its top."""
        element = self.driver.find_element("css selector", selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        from_centre = ((share - 0.5) * element.size["width"], 8 - element.size["height"] / 2)
        return webdriver.ActionChains(self.driver, duration=0).move_to_element_with_offset(element, *from_centre)
