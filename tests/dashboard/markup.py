"""Reads HTML as a person or a browser would."""

from html.parser import HTMLParser


class Markup(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.elements = []
        self.text = ""
        self.source = getattr(source, "text", source)
        self.feed(self.source)
        self.close()

    def handle_starttag(self, tag, attributes):
        self.elements.append({"tag": tag, **dict(attributes)})

    def handle_data(self, data):
        self.text += data

    def find(self, tag, **attributes):
        wanted = {"tag": tag, **attributes}
        return [each for each in self.elements if wanted.items() <= each.items()]

    @property
    def cards(self):
        return [each["data-id"] for each in self.find("article") if "data-id" in each]

    @property
    def rows(self):
        return [each["data-id"] for each in self.find("li") if "data-id" in each]

    @property
    def decisions(self):
        buttons = self.find("button", name="decision")
        return {each["value"] for each in buttons if "disabled" not in each}
