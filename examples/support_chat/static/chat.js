// Everything from the server goes onto the page as text, never as HTML.

const [log, status, say, cancel] = ["log", "status", "say", "cancel"].map((id) =>
  document.getElementById(id),
);
const shown = new Map(); // the bubbles that a later event can change
let source;
let lastId = "";

const REVIEWS = {
  pending: "A member of our staff is checking this.",
  allowed: "Approved by our staff.",
};
const STATUSES = {
  queued: "Working…",
  running: "Working…",
  waiting: "Waiting…",
  failed: "Something went wrong. We will get back to you.",
  cancelled: "Stopped. We will get back to you.",
};

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function bubble(className, key) {
  if (!shown.has(key)) shown.set(key, log.appendChild(make("div", { className })));
  return shown.get(key);
}

async function post(path, body = {}) {
  const options = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const reply = await fetch(path, options).catch(() => null);
  if (!reply?.ok)
    status.textContent =
      reply && reply.status < 500 ? await reply.text() : "That was not sent. Try again.";
  return reply?.ok;
}

function answerForm({ id, mode, options, other }) {
  const type = mode === "multiple" ? "checkbox" : "radio";
  const form = make(
    "form",
    {},
    ...options.map((value) =>
      make("label", {}, make("input", { type, name: "answer", value }), " ", value),
    ),
  );
  if (mode === "text" || other)
    form.append(make("label", {}, make("input", { name: "answer", ariaLabel: "Your answer" })));
  form.append(make("button", { className: "primary" }, "Answer"));
  form.onsubmit = (event) => {
    event.preventDefault();
    const given = new FormData(form).getAll("answer").filter(Boolean);
    post("/chat/answer", {
      question: id,
      answer: mode === "multiple" ? given : (given.at(-1) ?? ""),
    });
  };
  return form;
}

const show = {
  said({ text, pictures }) {
    const images = pictures.map((digest) =>
      make("img", { src: `/chat/pictures/${digest}`, alt: "Your picture" }),
    );
    log.append(make("div", { className: "said" }, ...images, text));
  },
  reply({ message, offset, text }) {
    // Offset 0 begins a message, or begins it again if the model had to start over.
    if (offset === 0) bubble("reply", message).textContent = text;
    else bubble("reply", message).append(text);
  },
  question(asked) {
    bubble("question", asked.id).replaceChildren(
      asked.question,
      asked.status === "pending" ? answerForm(asked) : "",
    );
    if (asked.status === "answered")
      show.said({ text: [asked.answer].flat().join(", "), pictures: [] });
  },
  review(request) {
    bubble("review", request.id).textContent = REVIEWS[request.status] ?? "This was not approved.";
  },
  status(thread) {
    status.textContent = STATUSES[thread.status] ?? "";
    cancel.hidden = !["queued", "running", "waiting"].includes(thread.status);
  },
};

function follow() {
  source?.close();
  source = new EventSource(`/chat/events?after=${lastId}`);
  source.onmessage = (event) => {
    lastId = event.lastEventId;
    const data = JSON.parse(event.data);
    show[data.kind](data);
    log.scrollTop = log.scrollHeight;
  };
  source.addEventListener("end", () => source.close());
}

function asBase64(file) {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ type: file.type, data: reader.result.split(",")[1] });
    reader.readAsDataURL(file);
  });
}

say.onsubmit = async (event) => {
  event.preventDefault();
  const [file] = say.picture.files;
  if (
    await post("/chat/messages", { text: say.text.value, picture: file && (await asBase64(file)) })
  ) {
    say.reset();
    follow();
  }
};
cancel.onclick = () => post("/chat/cancel");
follow();
