package slack

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/event"
)

const (
	// maxText characters stay inside a block's 3,000 even if each is escaped as five.
	maxText = 590
	maxLink = 2000
)

// message keeps an editor's words in plain_text blocks, where Slack looks for
// no mentions, links or styles.
type message struct {
	// Text is what notifications show.
	Text        string  `json:"text"`
	Markdown    bool    `json:"mrkdwn"`
	Parse       string  `json:"parse"`
	UnfurlLinks bool    `json:"unfurl_links"`
	UnfurlMedia bool    `json:"unfurl_media"`
	Blocks      []block `json:"blocks"`
}

type block struct {
	Type     string `json:"type"`
	Text     text   `json:"text,omitzero"`
	Elements []text `json:"elements,omitempty"`
}

type text struct {
	Type string `json:"type"`
	Text string `json:"text"`
	// Verbatim stops Slack from finding a bare @here in mrkdwn.
	Verbatim bool `json:"verbatim,omitempty"`
}

func messageFor(e *event.Event) message {
	headline := plain(cmp.Or(e.Message, headlineOf(e)))
	blocks := []block{{Type: "section", Text: headline}}
	where := []string{e.Source}
	if e.Item != nil {
		where = append(where, e.Item.Collection, e.Item.Locale)
		if link, ok := linkTo(e.Item.URL); ok && e.Action != event.Remove {
			blocks = append(blocks, block{Type: "section", Text: link})
		}
	}
	where = slices.DeleteFunc(where, func(part string) bool { return part == "" })
	if note := plain(strings.Join(where, " · ")); note.Text != "" {
		blocks = append(blocks, block{Type: "context", Elements: []text{note}})
	}
	return message{Text: headline.Text, Parse: "none", Blocks: blocks}
}

var labels = map[event.Type]string{
	event.Published:        "Published",
	event.Removed:          "Removed",
	event.Saved:            "Draft saved",
	event.AwaitingApproval: "Awaiting approval",
	event.Approved:         "Approved",
	event.Declined:         "Declined",
	event.SiteDeployed:     "Site deployed",
	event.SiteChanged:      "Site changed",
	event.Ping:             "Test event",
}

var reasons = map[event.Reason]string{event.Unpublished: "Unpublished", event.Deleted: "Deleted"}

func headlineOf(e *event.Event) string {
	label := cmp.Or(reasons[e.Reason], labels[e.Type], "Unrecognised event")
	if e.Item == nil {
		return label
	}
	return label + ": " + cmp.Or(strings.TrimSpace(e.Item.Title), e.Item.Slug, string(e.Item.Kind)+" "+e.Item.ID)
}

var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// plain puts words on one line, so that a title cannot pose as a second
// message, and drops the marks that would reverse what follows it.
func plain(words string) text {
	line := []rune(strings.Join(strings.FieldsFunc(words, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	}), " "))
	if len(line) > maxText {
		line = append(line[:maxText], '…')
	}
	return text{Type: "plain_text", Text: escaper.Replace(string(line))}
}

// A "|" would start a label, which could show one address and lead to another.
var linkEscaper = strings.NewReplacer("&", "&amp;", "<", "%3C", ">", "%3E", "|", "%7C", " ", "%20")

// linkTo returns a link that shows its own address.
func linkTo(address string) (text, bool) {
	parsed, err := config.ParseURL(address)
	if err != nil || parsed.Reveal().User != nil {
		return text{}, false
	}
	link := "<" + linkEscaper.Replace(parsed.Reveal().String()) + ">"
	return text{Type: "mrkdwn", Text: link, Verbatim: true}, len(link) <= maxLink
}
