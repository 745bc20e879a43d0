import json
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from matplotlib.image import imread
from solids import ball, carton, reconstruction_of, shape_of

from waveformer_ros.grasping.grasps import plan_grasps
from waveformer_ros.output.report import write_report
from waveformer_ros.results import Candidate
from waveformer_ros.selection.choice import select

CHROMIUM = shutil.which("chromium")

LISTENER = """<script>
const faults = [];
addEventListener("error", event => faults.push(event.message));
addEventListener("securitypolicyviolation", event => faults.push(event.blockedURI));
</script>"""

USER = """<script>
addEventListener("load", async () => {
  const pause = () => new Promise(done => setTimeout(done, 200));
  const send = (target, type, more) => target.dispatchEvent(new MouseEvent(type, {bubbles: true, ...more}));
  const shape = document.getElementById("shape"), slices = document.getElementById("slices");
  await pause();
  const eye = () => shape._fullLayout.scene._scene.getCamera().eye.x, before = eye();
  const canvas = shape.querySelector("canvas"), box = canvas.getBoundingClientRect();
  for (const [type, x] of [["mousemove", 0], ["mousedown", 0], ["mousemove", 40], ["mousemove", 80]]) {
    send(canvas, type, {clientX: box.left + 300 + x, clientY: box.top + 300, buttons: +(type != "mousemove" || x > 0)});
    await pause();
  }
  send(canvas, "mouseup", {buttons: 0});
  const turned = Math.abs(eye() - before), scales = [shape.querySelector(".cbtitle").textContent];
  send(shape.querySelectorAll(".updatemenu-button")[1], "click");
  await pause();
  scales.push(shape.querySelector(".cbtitle").textContent);
  document.title = JSON.stringify({
    faults, turned, scales, slices: slices.querySelectorAll(".hm image").length, bold: !!document.querySelector("td b")
  });
});
</script>"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    shape = shape_of(ball(0.04))
    proposal = reconstruction_of([shape], carton(0.16, 0.16, 0.1), ["row <b>7</b> was left out"], imaged=True).proposal
    candidates = Candidate(shape_of(ball(0.035)), 1.0, 0.7), Candidate(shape, 4.0, 0.8)
    reconstruction = select(replace(proposal, candidates=(candidates,)))
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(path, reconstruction, "R&D <scan>.npz", plan_grasps(reconstruction))
    return path


def test_the_page_says_what_was_chosen_and_why(page):
    body = page.read_text(encoding="utf-8").rpartition("</head>")[2]
    assert "<td>0</td><td>0.0700</td><td>25%</td><td>0.70</td><td></td>" in body
    assert "<td>1</td><td>0.0800</td><td>100%</td><td>0.80</td><td>Chosen: the best signal match of 2" in body
    assert "46,750 frames over 0.45 x 0.60 m" in body
    assert "<h1>R&amp;D &lt;scan&gt;.npz</h1>" in body


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium")
def test_the_page_draws_and_turns_in_a_browser_with_no_network(page, tmp_path):
    html = page.read_text(encoding="utf-8").replace("<head>", "<head>" + LISTENER, 1) + USER
    (tmp_path / "used.html").write_text(html, encoding="utf-8")
    options = [
        "--headless",
        "--no-sandbox",  # it cannot start as root with one
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--disable-background-networking",
        "--use-angle=swiftshader",
        "--enable-unsafe-swiftshader",
        "--window-size=900,900",
        "--virtual-time-budget=3000",
        f"--user-data-dir={tmp_path / 'profile'}",
        f"--screenshot={tmp_path / 'screen.png'}",
        "--dump-dom",
    ]
    browser = subprocess.run(
        [CHROMIUM, *options, (tmp_path / "used.html").as_uri()], capture_output=True, check=True, timeout=300
    )
    seen = json.loads(unescape(re.search("<title>(.*?)</title>", browser.stdout.decode())[1]))
    assert seen.pop("turned") > 0.1
    assert seen == {"faults": [], "scales": ["error (mm)", "measured"], "slices": 1, "bold": False}
    red, green, _ = np.moveaxis(imread(tmp_path / "screen.png")[300:, 200:700, :3], 2, 0)
    assert (green - red > 0.3).sum() > 1000  # the ball's measured cap
