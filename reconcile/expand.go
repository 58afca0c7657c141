package reconcile

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// child is an embedded item, and what takes the place of a link to it in its parent's fields.
type child struct {
	ID     string          `json:"id"`
	URL    string          `json:"url,omitempty"`
	Fields json.RawMessage `json:"fields,omitempty"`

	key, text, fields, embeds string
}

func (c *child) columns() []any { return []any{&c.key, &c.ID, &c.URL, &c.text, &c.fields, &c.embeds} }

// expansion gathers what one item embeds.
type expansion struct {
	*site
	q    store.Querier
	root *row
	seen map[string]bool
	text []string
	// visits and size count what has been loaded.
	visits, size int
}

// expand returns the text that an item embeds and, if they link to any item, its fields with those filled in.
func (s *site) expand(q store.Querier, r *row, content stored) (text, fields string, err error) {
	x := &expansion{site: s, q: q, root: r, seen: map[string]bool{r.item.Key: true}}
	linked, err := x.visitAll(content.embeds, 1)
	if text = strings.Join(x.text, " "); err != nil || len(linked) == 0 {
		return text, "", err
	}
	var members []string
	for name, value := range gjson.Parse(content.fields).ForEach {
		members = append(members, name.Raw+":"+cmp.Or(linked[name.Str], value.Raw))
	}
	return text, "{" + strings.Join(members, ",") + "}", nil
}

// visitAll visits an item's embeds. For the root it returns, by field, the JSON of the items linked.
func (x *expansion) visitAll(encoded string, depth int) (map[string]string, error) {
	var embeds []adapters.Embed
	if err := json.Unmarshal([]byte(encoded), &embeds); err != nil {
		return nil, err
	}
	linked := map[string]string{}
	for _, embed := range embeds {
		children, err := x.visit(embed, depth)
		var value []byte
		switch {
		case err != nil:
			return nil, err
		case embed.Field == "" || depth > 1:
			continue
		case !embed.Single:
			value, err = json.Marshal(children)
		case len(children) == 0:
			value = []byte("null")
		default:
			value, err = json.Marshal(children[0])
		}
		if err != nil {
			return nil, err
		}
		linked[embed.Field] = string(value)
	}
	return linked, nil
}

// visit adds the text of an embed's live items, and returns them.
func (x *expansion) visit(embed adapters.Embed, depth int) ([]child, error) {
	children, err := x.load(embed)
	if err != nil {
		return nil, err
	}
	for _, c := range children {
		if x.seen[c.key] {
			continue
		}
		if x.seen[c.key] = true; c.text != "" {
			x.text = append(x.text, c.text)
		}
		// What an item with a page of its own embeds is found on that page.
		if depth == maxDepth || c.URL != "" {
			continue
		}
		if _, err := x.visitAll(c.embeds, depth+1); err != nil {
			return nil, err
		}
	}
	return children, nil
}

func (x *expansion) load(embed adapters.Embed) ([]child, error) {
	var keys []string
	if embed.Collection != "" && x.hasRoom() {
		var err error
		keys, err = store.All(x.q, store.Value[string], `SELECT key FROM readings WHERE list = ? AND live ORDER BY rank, key LIMIT ?`,
			x.listName(x.root, embed.Collection), maxMembers)
		if err != nil {
			return nil, err
		}
	}
	for _, id := range embed.IDs {
		keys = append(keys, x.neighbour(x.root, event.KindContent, id).Key)
	}
	children := []child{}
	for n := 0; n < len(keys) && x.hasRoom(); n++ {
		// An item with a page of its own is only a teaser here, or a list would match every search.
		c, found, err := store.One(x.q, (*child).columns, `
			SELECT key, item_id, readings.url, iif(readings.url = '', text, trim(shown_title || ' ' || description)), fields, embeds
			FROM readings JOIN contents USING (key)
			WHERE key = ? AND live AND NOT concealed`, keys[n])
		if err != nil {
			return nil, err
		}
		if x.visits, x.size = x.visits+1, x.size+len(c.text)+len(c.fields); found {
			c.Fields = rawJSON(c.fields)
			children = append(children, c)
		}
	}
	return children, nil
}

func (x *expansion) hasRoom() bool { return x.visits < maxEmbedded && x.size < maxEmbeddedSize }
