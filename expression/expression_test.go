package expression_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/expression"
)

var (
	published = &event.Event{
		ID: "evt_1", Type: event.Published, Source: "blog", Sequence: 7, FirstPublish: true,
		OccurredAt: time.Date(2026, 11, 10, 14, 3, 22, 0, time.UTC),
		Item:       &event.Item{Kind: event.KindContent, ID: "412", Collection: "posts", Title: `A "quoted" <title>`, URL: "/a"},
		Actor:      &event.Actor{Kind: "user", ID: "u1"},
		Raw:        json.RawMessage(`{"data":{"tags":["go","cms"],"big":9007199254740993,"price":1.5}}`),
	}
	content = &event.Content{
		Title: "Read", Text: "héllo wörld",
		Fields: json.RawMessage(`{"body":"<p>One</p><p>two</p>","summary":"","authors":[{"name":"Ann"},{"name":"Bo","lead":true}]}`),
	}
	deployed = &event.Event{Type: event.SiteDeployed}
)

func scalar(text string) config.Tree { return config.Tree{Scalar: &text} }

func build(tree config.Tree, e *event.Event, c *event.Content) (string, error) {
	mapping, err := expression.CompileMapping(tree)
	if err != nil {
		return "", err
	}
	built, err := mapping.Build(e, c)
	return string(built), err
}

func TestValues(t *testing.T) {
	// Each expression's value on a publish with content, and on an event with nothing.
	for text, want := range map[string][2]string{
		`type`:                                  {`"content.published"`, `"site.deployed"`},
		`item.title`:                            {`"A \"quoted\" <title>"`, `""`},
		`item?.id`:                              {`"412"`, `""`},
		`item == nil`:                           {`false`, `true`},
		`actor`:                                 {`{"kind":"user","id":"u1"}`, `null`},
		`actor.id`:                              {`"u1"`, `""`},
		`title + " " + url`:                     {`"Read /a"`, `" "`},
		`raw.data.big`:                          {`9007199254740993`, `null`},
		`raw.data.price * 2`:                    {`3`, `null`},
		`raw.data.price > 1`:                    {`true`, `false`},
		`"go" in raw.data.tags`:                 {`true`, `false`},
		`raw.data.tags[-1]`:                     {`"cms"`, `null`},
		`raw.data.tags[9].x`:                    {`null`, `null`},
		`raw.data.tags[:1]`:                     {`["go"]`, `[]`},
		`fields.summary ?? fields.a.b ?? "no"`:  {`"no"`, `"no"`},
		`item.title ?? "Untitled"`:              {`"A \"quoted\" <title>"`, `"Untitled"`},
		`plain(fields.Body)`:                    {`"One two"`, `""`},
		`fields.body | plain() | truncate(3)`:   {`"One"`, `""`},
		`truncate(text, 2)`:                     {`"hé"`, `""`},
		`"by " + fields.authors[0].name`:        {`"by Ann"`, `"by "`},
		`join(map(fields.authors, .name), "+")`: {`"Ann+Bo"`, `""`},
		`count(fields.authors, .lead)`:          {`1`, `0`},
		`upper(fields.authors[1].name)`:         {`"BO"`, `""`},
		`fields.authors[1].lead ? 1 : 2`:        {`1`, `2`},
		`!fields.hidden && first_publish`:       {`true`, `false`},
		`item.title matches "(?i)^a "`:          {`true`, `false`},
		`1 < len(lower(title) + "") < 9`:        {`true`, `false`},
		`((((raw.no ?: raw.no) ?: raw.no) ?: raw.no) ?: raw.no) ?: 1`: {`1`, `1`},
		`occurred_at`:                      {`"2026-11-10T14:03:22Z"`, `"0001-01-01T00:00:00Z"`},
		`occurred_at.Format("2006")`:       {`"2026"`, `"0001"`},
		`occurred_at > date("2026-01-01")`: {`true`, `false`},
		`let n = sequence + 1; {next: n}`:  {`{"next":8}`, `{"next":1}`},
	} {
		t.Run(text, func(t *testing.T) {
			got, err := build(scalar(text), published, content)
			require.NoError(t, err)
			assert.Equal(t, want[0], got)
			got, err = build(scalar(text), deployed, nil)
			require.NoError(t, err)
			assert.Equal(t, want[1], got)
		})
	}
}

func TestEveryFieldOfTheEventHasAName(t *testing.T) {
	whole := *published
	whole.Reason, whole.Message, whole.Action, whole.Origin = event.Deleted, "m", event.Upsert, event.FromSync
	encoded, err := json.Marshal(whole)
	require.NoError(t, err)
	var fields map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(encoded, &fields))
	for name, want := range fields {
		got, err := build(scalar(name), &whole, nil)
		require.NoError(t, err)
		assert.JSONEq(t, string(want), got, name)
	}
}

func TestMappingKeepsShapeAndOrder(t *testing.T) {
	got, err := build(config.Tree{Fields: []config.TreeField{
		{Name: "z", Value: scalar("title")},
		{Name: `a"`, Value: config.Tree{Items: []config.Tree{scalar("1"), scalar(`"x"`), {}, {Empty: "{}"}, scalar("")}}},
	}}, published, nil)
	require.NoError(t, err)
	assert.Equal(t, `{"z":"A \"quoted\" <title>","a\"":[1,"x",null,{},""]}`, got) //nolint:testifylint // The order matters.
}

func TestMappingErrorsSayHowToQuote(t *testing.T) {
	_, err := build(scalar("Hello"), published, nil)
	assert.ErrorContains(t, err, `unknown name "Hello"`)
	assert.ErrorContains(t, err, `'"some text"'`)

	_, err = build(scalar("key_0123456789abcdefghij"), published, nil)
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "0123456789", "a secret in an expression's place is not echoed")

	expanded := scalar("hidden-1")
	expanded.Expanded = true
	_, err = build(expanded, published, nil)
	require.ErrorContains(t, err, `'"${NAME}"'`)
	assert.NotContains(t, err.Error(), "hidden")
}

func TestValueOfTheWrongTypeIsAnError(t *testing.T) {
	_, err := build(scalar("lower(raw.data.price)"), published, nil)
	assert.ErrorContains(t, err, "expected a value of type string, but got float64")
}

func TestConditionsRefusedWhenCompiled(t *testing.T) {
	for text, want := range map[string]string{
		``:                              "empty",
		`titl == "x"`:                   `did you mean "title"?`,
		`item.colection == "x"`:         `did you mean "collection"?`,
		`item.version == "1"`:           "mismatched types",
		`title`:                         "expected bool",
		`type = "ping"`:                 "unexpected token",
		`len(1..1000000000) > 0`:        "ranges",
		`repeat("a", 1000000000) == ""`: `unknown name "repeat"`,
		`reduce([1], #acc + #) == 1`:    "at character",
		`$env.title == ""`:              "unknown name",
		`trim(title, url) == ""`:        "too many arguments",
		strings.Repeat("(", 99) + "raw.a" + strings.Repeat(" ?: true)", 99): "more than 500 terms",
		`title matches url`:                "quoted text",
		`title matches "(abc){999}"`:       "too complex",
		strings.Repeat("1+", 600) + "1>0":  "more than 500 terms",
		strings.Repeat("(", 5000) + "true": "longer than 4096",
	} {
		_, err := expression.CompileCondition(text)
		assert.ErrorContains(t, err, want, "%.40s", text)
	}
}

func matches(t *testing.T, text string, e *event.Event) (bool, error) {
	t.Helper()
	condition, err := expression.CompileCondition(text)
	require.NoError(t, err)
	return condition.Matches(e, nil)
}

func TestConditions(t *testing.T) {
	for text, want := range map[string]bool{
		`first_publish && item.collection == "posts"`: true,
		`type == "ping"`: false,
		`raw.missing`:    false,
	} {
		got, err := matches(t, text, published)
		require.NoError(t, err)
		assert.Equal(t, want, got, text)
	}
	_, err := matches(t, `raw.data`, published)
	assert.ErrorContains(t, err, "neither true nor false")
}

func TestRawIsDecodedOnlyIfUsed(t *testing.T) {
	broken := &event.Event{Raw: json.RawMessage("{")}
	_, err := matches(t, `type == "ping"`, broken)
	assert.NoError(t, err)
	_, err = matches(t, `raw.a == 1`, broken)
	assert.ErrorContains(t, err, "raw is not JSON")
}

func TestCostlyConditionsAreStopped(t *testing.T) {
	large := &event.Event{Item: &event.Item{Title: strings.Repeat("a", 20_000)}}
	for _, text := range []string{
		`let l = split(title, ""); any(l, any(l, any(l, false)))`,
		`any(split(title, ""), lower(title) == #)`,
		`replace(replace(title, "a", title), "a", title) == ""`,
		`join(split(title, ""), title) == ""`,
		`title matches "(a?){100}b"`,
		`let a = [title, title, title, title]; let b = [a, a, a, a]; let c = [b, b, b, b]; let d = [c, c, c, c]; toJSON(d) == ""`,
	} {
		_, err := matches(t, text, large)
		require.Error(t, err, text)
		assert.Regexp(t, "too much work|memory budget", err.Error(), text)
	}
}
