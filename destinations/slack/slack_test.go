package slack

import (
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/destinations/destinationtest"
	"github.com/cmsgate/cmsgate/event"
)

func TestContract(t *testing.T) {
	destinationtest.RunHTTP(t, Type, func(origin string) string {
		return "url: " + origin + "/services/T0/B0/" + destinationtest.Secret
	})
}

func TestMessageOnTheWire(t *testing.T) {
	receiver := destinationtest.NewReceiver(t, destinationtest.Status(http.StatusOK))
	destinationtest.New(t, Type, "url: "+receiver.URL).Call(t.Context())
	assert.JSONEq(t, `{
		"text": "Published: Spring opening hours",
		"mrkdwn": false, "parse": "none", "unfurl_links": false, "unfurl_media": false,
		"blocks": [
			{"type": "section", "text": {"type": "plain_text", "text": "Published: Spring opening hours"}},
			{"type": "section", "text": {"type": "mrkdwn", "text": "<https://www.example.com/posts/spring/>", "verbatim": true}},
			{"type": "context", "elements": [{"type": "plain_text", "text": "blog · posts · en-us"}]}
		]}`, string(receiver.Only(t).Body))
}

func TestHeadlines(t *testing.T) {
	for want, e := range map[string]*event.Event{
		"Deleted: spring":      {Type: event.Removed, Reason: event.Deleted, Item: &event.Item{Slug: "spring"}},
		"Removed: page 7":      {Type: event.Removed, Item: &event.Item{Kind: event.KindPage, ID: "7"}},
		"Site deployed":        {Type: event.SiteDeployed},
		"Unrecognised event":   {Type: event.Unknown},
		"search is down again": {Type: "alert", Message: "search is down again"},
	} {
		got := messageFor(e)
		assert.Equal(t, want, got.Text)
		assert.Len(t, got.Blocks, 1, "Slack refuses a block with no text")
	}
}

func TestEditorsWordsStayText(t *testing.T) {
	const hostile = "<!channel> @here\n<https://evil.example|*Sign in*> &lt;\u202e"
	const escaped = "&lt;!channel&gt; @here &lt;https://evil.example|*Sign in*&gt; &amp;lt;"
	e := destinationtest.Event()
	e.Item.Title, e.Item.Collection, e.Item.Locale, e.Item.URL = hostile, hostile, "", ""
	got := messageFor(e)
	assert.Equal(t, "Published: "+escaped, got.Text)
	assert.Equal(t, []block{
		{Type: "section", Text: text{Type: "plain_text", Text: "Published: " + escaped}},
		{Type: "context", Elements: []text{{Type: "plain_text", Text: "blog · " + escaped}}},
	}, got.Blocks)
}

func TestLongTitleFitsABlock(t *testing.T) {
	e := destinationtest.Event()
	e.Item.Title = strings.Repeat("&", 5000)
	assert.LessOrEqual(t, utf8.RuneCountInString(messageFor(e).Text), 3000)
}

func TestLinkShowsWhereItLeads(t *testing.T) {
	link, ok := linkTo("https://example.com/a|b?x=1&y=|Sign in> <!channel")
	require.True(t, ok)
	assert.Equal(t, "<https://example.com/a%7Cb?x=1&amp;y=%7CSign%20in%3E%20%3C!channel>", link.Text)
	for _, address := range []string{"", "!channel", "@U123", "javascript:alert(1)", "https://bank.example@evil.example/", "https://example.com/" + strings.Repeat("a", 3000)} {
		_, ok := linkTo(address)
		assert.False(t, ok, address)
	}
}
