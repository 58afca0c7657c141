package willo

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"

	"github.com/PuerkitoBio/goquery"
	"github.com/tidwall/gjson"

	"github.com/cmsgate/cmsgate/adapters/internal/fetch"
	"github.com/cmsgate/cmsgate/adapters/internal/payload"
	"github.com/cmsgate/cmsgate/adapters/internal/prose"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/htmltext"
)

var noIndex = regexp.MustCompile(`(?i)\bnoindex\b|(?:^|,)\s*none\s*(?:,|$)`)

// parsePage returns a page's main content, unless it must stay out of indexes.
func parsePage(answer fetch.Answer) (content event.Content, hidden bool, err error) {
	contentType := strings.ToLower(answer.Header.Get("Content-Type"))
	if !strings.Contains(contentType, "html") || noIndex.MatchString(strings.Join(answer.Header.Values("X-Robots-Tag"), ",")) {
		return content, true, nil
	}
	page, err := goquery.NewDocumentFromReader(bytes.NewReader(answer.Body))
	if err != nil {
		return content, false, err
	}
	meta := map[string]string{}
	for _, tag := range page.Find("meta[content]").EachIter() {
		name, value := strings.ToLower(tag.AttrOr("name", tag.AttrOr("property", ""))), tag.AttrOr("content", "")
		if name == "robots" && noIndex.MatchString(value) {
			return content, true, nil
		}
		meta[name] = value
	}
	main := mainPart(page)
	markup, err := main.Html()
	return event.Content{
		Title:       oneLine(cmp.Or(main.Find("h1").First().Text(), meta["og:title"], page.Find("title").First().Text())),
		Description: oneLine(cmp.Or(meta["description"], meta["og:description"])),
		Text:        htmltext.Plain(markup),
	}, false, err
}

// mainPart leaves out what every page repeats.
func mainPart(page *goquery.Document) *goquery.Selection {
	page.Find("nav, aside, dialog, [hidden], [role=navigation]").Remove()
	main := page.Find("main, [role=main]").First()
	if main.Length() == 0 {
		main = page.Find("body")
		main.Find("header, footer").Not("article *").Remove()
	}
	// Cards for other pages are articles too, but have no top heading.
	if article := main.Find("article").Has("h1"); article.Length() == 1 {
		return article
	}
	return main
}

func oneLine(text string) string {
	return strings.Join(strings.Fields(strings.ToValidUTF8(text, "")), " ")
}

// markdownSyntax matches the targets of links and images, and the marks of
// headings, quotes and emphasis.
var markdownSyntax = regexp.MustCompile(`(?m)!?\[([^\]\n]*)\]\([^)\n]*\)|^\s*(?:#{1,6}|>)\s|\*\*`)

// parseCopy takes what it recognises from a post's JSON copy, whose shape Willo
// does not document. A copy with no text is of no use.
func parseCopy(body []byte, content *event.Content) {
	post, raw, err := payload.Object(body)
	if err != nil {
		return
	}
	text := htmltext.Plain(firstText(post, "html", "content_html", "body_html"))
	if text == "" {
		text = markdownSyntax.ReplaceAllString(firstText(post, "body", "content", "markdown", "text"), "$1")
		text = oneLine(strings.ReplaceAll(prose.Words(text), "`", ""))
	}
	if text == "" {
		return
	}
	content.Text, content.Fields = text, raw
	content.Title = cmp.Or(oneLine(firstText(post, "title")), content.Title)
	content.Description = cmp.Or(oneLine(firstText(post, "description", "excerpt")), content.Description)
}

func firstText(post gjson.Result, names ...string) string {
	for _, parent := range []string{"", "data.", "post."} {
		for _, name := range names {
			if text := post.Get(parent + name).Str; text != "" {
				return text
			}
		}
	}
	return ""
}
