"""One Chromium for a module's tests. Import the fixtures `browser` and `visit`."""

import pytest
from playwright.sync_api import expect, sync_playwright

DESK = {"viewport": {"width": 1200, "height": 900}}
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}

# What a viewer can't see whole, or can't hit with a fingertip.
AWKWARD = """() => [...document.querySelectorAll("body *")].filter((one) => {
  const { width, height, right } = one.getBoundingClientRect();
  if (!width || one.closest("svg, #whose")) return false;
  const isSmall = one.matches("button, input, a") && Math.min(width, height) < 44;
  const isCut = one.scrollWidth > one.clientWidth + 1 && one.clientWidth
    && !one.querySelector("svg");
  return isSmall || isCut || right > 360;
}).map((one) => one.outerHTML.slice(0, 100))"""


@pytest.fixture(scope="module")
def browser(program):
    expect.set_options(timeout=40_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program("chromium"), args=["--disable-gpu"]
        )


@pytest.fixture
def visit(browser):
    """Opens a page as a new viewer. It may raise no error, and ask nothing of other machines."""
    contexts, errors, urls = [], [], []

    def visit(url, device=DESK):
        contexts.append(browser.new_context(locale="en-GB", timezone_id="Asia/Tokyo", **device))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: urls.append(request.url))
        page.goto(url)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not errors
    assert all(url.startswith(("http://127.0.0.1:", "file:", "data:")) for url in urls)


def picture(canvas):
    """What a canvas holds, once it has had time to draw."""
    return canvas.evaluate("""async (canvas) => {
      for (let frame = 0; frame < 6; frame++) await new Promise(requestAnimationFrame);
      return canvas.toDataURL();
    }""")


def count_pixels(canvas, colour):
    """Of a colour that the stylesheet names."""
    return canvas.evaluate(
        """(canvas, name) => {
          const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
          const hex = getComputedStyle(canvas).getPropertyValue(name).trim();
          const wanted = parseInt("ff" + hex.slice(5) + hex.slice(3, 5) + hex.slice(1, 3), 16);
          return new Uint32Array(data.buffer).filter((pixel) => pixel === wanted).length;
        }""",
        colour,
    )
