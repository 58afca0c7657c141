package agility

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/adapters/internal/payload"
	"github.com/cmsgate/cmsgate/adapters/internal/prose"
	"github.com/cmsgate/cmsgate/event"
)

const (
	statePublished   = 2
	stateDeleted     = 3
	stateUnpublished = 7
)

func recordID(kind event.Kind, record gjson.Result) string {
	if kind == event.KindPage {
		return payload.ID(record.Get("pageID"))
	}
	return payload.ID(record.Get("contentID"))
}

// readRecord reads an item or a page, as the Fetch and Sync APIs both give it.
func readRecord(kind event.Kind, locale string, record gjson.Result) adapters.Reading {
	properties := record.Get("properties")
	state := cmp.Or(payload.Count(properties.Get("state")), statePublished)
	reading := adapters.Reading{
		Item: event.Item{
			Kind: kind, ID: recordID(kind, record), Locale: locale,
			Collection: strings.ToLower(payload.Text(properties.Get("referenceName"))),
			Version:    payload.Count(properties.Get("versionID")),
		},
		Live:     state == statePublished,
		Draft:    state != statePublished && state != stateDeleted && state != stateUnpublished,
		Order:    properties.Get("itemOrder").Int(),
		Modified: payload.Time(properties.Get("modified")),
	}
	if !reading.Live {
		return reading
	}
	reading.Content.Description = plain(record.Get("seo.metaDescription"))
	if kind == event.KindPage {
		readPage(&reading, record)
	} else {
		readFields(&reading, record.Get("fields"))
	}
	return reading
}

func readPage(reading *adapters.Reading, page gjson.Result) {
	pageType := strings.ToLower(page.Get("pageType").Str)
	reading.Hidden = page.Get("securePage").Bool() || pageType == "folder" || pageType == "link"
	reading.Item.Collection, reading.Item.Slug = "", payload.Text(page.Get("name"))
	reading.Content.Title = plain(page.Get("title"))
	reading.Shows = payload.Text(page.Get("dynamic.referenceName"))
	var components []string
	for _, zone := range page.Get("zones").ForEach {
		for _, component := range zone.Array() {
			if id := linkedID(component.Get("item")); id != "" {
				components = append(components, id)
			}
		}
	}
	if len(components) > 0 {
		reading.Embeds = []adapters.Embed{{IDs: components}}
	}
}

func readFields(reading *adapters.Reading, fields gjson.Result) {
	if !fields.IsObject() {
		return
	}
	var words []string
	named := map[string]string{}
	for key, value := range fields.ForEach {
		name := strings.ToLower(key.Str)
		if embed, linked := readLink(value); linked {
			embed.Field = key.Str
			reading.Embeds = append(reading.Embeds, embed)
		} else if name == "slug" {
			reading.Item.Slug = payload.Text(value)
		} else if text := fieldText(name, value); text != "" {
			words, named[name] = append(words, text), text
		}
	}
	content := &reading.Content
	content.Title = cmp.Or(named["title"], named["name"], named["headline"], named["heading"], named["question"])
	content.Description = cmp.Or(content.Description, named["description"], named["excerpt"], named["summary"])
	content.Text = strings.Join(words, " ")
	content.Fields = json.RawMessage(strings.ToValidUTF8(fields.Raw, ""))
}

func fieldText(name string, value gjson.Result) string {
	if name == "title" && value.Type != gjson.JSON {
		return plain(value)
	}
	return visibleText(value, 0)
}

// linkedID reads a reference, whose keys are in lower case, or an inlined item.
func linkedID(link gjson.Result) string {
	return cmp.Or(payload.ID(link.Get("contentid")), payload.ID(link.Get("contentID")))
}

func readLink(value gjson.Result) (embed adapters.Embed, linked bool) {
	if value.IsArray() {
		for _, element := range value.Array() {
			embed.IDs = append(embed.IDs, linkedID(element))
		}
	} else if !value.IsObject() {
		return embed, false
	}
	whole, chosen := value.Get("fulllist"), payload.Text(value.Get("sortids"))
	switch id := linkedID(value); {
	case id != "":
		embed.IDs, embed.Single = []string{id}, true
	case whole.Bool() || (!whole.Exists() && chosen == ""):
		embed.Collection = strings.ToLower(payload.Text(value.Get("referencename")))
	default:
		for id := range strings.SplitSeq(chosen, ",") {
			embed.IDs = append(embed.IDs, payload.ID(gjson.Parse(id)))
		}
	}
	embed.IDs = slices.DeleteFunc(embed.IDs, func(id string) bool { return id == "" })
	return embed, len(embed.IDs) > 0 || embed.Collection != ""
}

const maxFieldDepth = 8

var (
	// wordKeys hold words in images, links and the JSON of block editors.
	wordKeys = []string{"label", "text", "title", "caption", "content", "blocks", "data", "items"}
	// notWords matches what Agility keeps as strings though nobody reads it:
	// switches, numbers, lists of ids, times, colours and addresses.
	notWords = regexp.MustCompile(`^(?:(?i:true|false)|[\d,.]+|\d{4}-\d\d-\d\dT\S+|#[[:xdigit:]]{3,8}|(?:https?:|~)?/\S*)$`)
)

func visibleText(value gjson.Result, depth int) string {
	if value.Type == gjson.String {
		text := strings.TrimSpace(value.Str)
		switch {
		case notWords.MatchString(text):
			return ""
		case !strings.HasPrefix(text, `{"`) && !strings.HasPrefix(text, `[{"`), !json.Valid([]byte(text)):
			return prose.Words(text)
		}
		value = gjson.Parse(text)
	}
	if value.Type != gjson.JSON || depth == maxFieldDepth {
		return ""
	}
	var words []string
	for key, member := range value.ForEach {
		if value.IsArray() || slices.Contains(wordKeys, key.Str) {
			if text := visibleText(member, depth+1); text != "" {
				words = append(words, text)
			}
		}
	}
	return strings.Join(words, " ")
}

func plain(value gjson.Result) string { return prose.Literal(payload.Text(value)) }
