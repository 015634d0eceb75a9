"""What axe-core holds against a page, light on a wide screen and dark on a phone."""

from axe_playwright_python.base import AXE_SCRIPT

PHONE = {"width": 360, "height": 800}
# Only these rules can find something new when nothing but colours and widths has changed.
BY_LOOKS = ["color-contrast", "link-in-text-block", "scrollable-region-focusable"]
_SERIOUS = """async options => {
  const { violations } = await axe.run({ ...options, preload: false, resultTypes: ["violations"] });
  return violations
    .filter((fault) => ["serious", "critical"].includes(fault.impact))
    .flatMap((fault) => fault.nodes.map((node) => `${fault.id}: ${node.html.slice(0, 200)}`));
}"""


def faults_of(page):
    size = page.viewport_size
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
        page.add_init_script(AXE_SCRIPT)  # quicker than sending it to each later page
    page.emulate_media(color_scheme="light", reduced_motion="reduce")
    found = page.evaluate(_SERIOUS, {})
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size(PHONE)
    found += [f"dark, {each}" for each in page.evaluate(_SERIOUS, {"runOnly": BY_LOOKS})]
    if page.evaluate("document.documentElement.scrollWidth") > PHONE["width"]:
        found.append("wider than a phone")
    page.set_viewport_size(size)
    return [f"{page.url} {each}" for each in found]
