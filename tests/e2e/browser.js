// Drives headless Chromium for browser.py: one JSON request a line in, one answer a line out.
const readline = require("node:readline");
const { URL } = require("node:url");
const { chromium } = require("playwright-core");

const [executablePath, patience] = process.argv.slice(2);
let browser, page, complaints, expected, requests, underWay;

const steps = {
  async start(origin, { otherOrigins = [], ...options }) {
    const context = await browser.newContext({ baseURL: origin, ...options });
    context.setDefaultTimeout(patience * 1000);
    complaints = [];
    expected = [];
    requests = [];
    await context.route("**/*", (route) => {
      const url = route.request().url();
      requests.push(url);
      if ([origin, ...otherOrigins].includes(new URL(url).origin)) return route.continue();
      complaints.push(`a request to another origin: ${url}`);
      return route.abort();
    });
    page = await context.newPage();
    underWay = new Set();
    page.on("request", (request) => underWay.add(request));
    for (const end of ["requestfinished", "requestfailed"])
      page.on(end, (request) => underWay.delete(request));
    page.on("domcontentloaded", () => underWay.clear());
    // Chromium reports a violation of the content security policy as a console error.
    page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
    page.on("pageerror", (error) => complaints.push(error.message));
  },
  stop: () => page.context().close(),
  // Those with `cause` are left out of later answers, unless it is named again.
  complaints(cause) {
    const hidden = expected.filter((each) => each !== cause);
    if (cause) expected.push(cause);
    return complaints.splice(0).filter((text) => !hidden.some((each) => text.includes(each)));
  },
  requests: () => requests,
  // The page is drawn on hashchange, which comes a task after the address changes.
  async settle() {
    await page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))");
    await page.waitForSelector("main:not(:has([aria-busy]))");
  },
  goto: (target) => page.goto(target).then(() => null),
  reload: () => page.reload().then(() => null),
  back: () => page.goBack().then(() => null),
  gone: (selector) => page.waitForSelector(selector, { state: "detached" }).then(() => null),
  until: (expression) => page.waitForFunction(expression).then(() => null),
  hover: (selector) => page.locator(selector).hover(),
  top: async (selector) => Math.round((await page.locator(selector).boundingBox()).y),
  // Call it before a page loads. Its clock then runs as usual, and `skip` moves it on.
  ownClock: () => page.clock.install(),
  skip: (seconds) => page.clock.fastForward(seconds * 1000),
  // Only between requests, so that none times out for it.
  hurry: () => (underWay.size === 0 ? page.clock.fastForward(2000) : null),
  // Answers in the service's place, or with null lets it answer again.
  stub: (path, response, times) =>
    (response
      ? page.route(path, (route) => route.fulfill(response), { times })
      : page.unroute(path)
    ).then(() => null),
  wait: (selector) => page.waitForSelector(selector).then(() => null),
  click: (selector) => page.locator(selector).click(),
  fill: (selector, text) => page.locator(selector).fill(text),
  choose: (selector, value) => page.locator(selector).selectOption(value),
  press: (key) => page.keyboard.press(key),
  type: (text) => page.keyboard.type(text),
  texts: (selector) => page.locator(selector).allInnerTexts(),
  evaluate: (expression) => page.evaluate(expression),
  resize: (width, height) => page.setViewportSize({ width, height }),
  scheme: (colorScheme) => page.emulateMedia({ colorScheme }),
};

async function main() {
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [step, ...values] = JSON.parse(line);
    try {
      console.log(JSON.stringify({ result: (await steps[step](...values)) ?? null }));
    } catch (error) {
      console.log(JSON.stringify({ error: error.message }));
    }
  }
  await browser.close();
}

main();
