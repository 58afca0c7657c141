package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/app"
	"github.com/cmsgate/cmsgate/gateway/admin"
	"github.com/cmsgate/cmsgate/subscriptions"
)

func (c *cli) keysCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keys",
		Short: "Manage the keys of the subscriptions API",
		Args:  cobra.NoArgs,
		// Without this a misspelt verb would print the help and succeed.
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(c.createKeyCommand(), c.listKeysCommand(), c.revokeKeyCommand())
	return cmd
}

func (c *cli) createKeyCommand() *cobra.Command {
	var request admin.KeyRequest
	cmd := withJSON(&cobra.Command{
		Use:               "create NAME --source SOURCE",
		Short:             "Make a key, and print it this once",
		Example:           "  KEY=$(cmsgate keys create zapier --source blog)",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Name = args[0]
			_, err := act(c, cmd, "/keys", request, func(p *printer, key subscriptions.NewKey) {
				cmd.PrintErrf("The key %s may subscribe to %s. Keep it now; it cannot be shown again.\n", key.Name, strings.Join(key.Sources, ", "))
				p.line("%v", key.Token)
			})
			return err
		},
	})
	cmd.Flags().StringSliceVar(&request.Sources, "source", nil, "a `SOURCE` whose events the key may see; repeat it for more")
	cobra.CheckErr(cmd.MarkFlagRequired("source"))
	completeFlag(cmd, "source", c.completeSources)
	return cmd
}

func (c *cli) listKeysCommand() *cobra.Command {
	return withJSON(&cobra.Command{
		Use:   "list",
		Short: "Show each key's sources and how many subscriptions it has",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := read(c, cmd, "/keys", nil, describeKeys)
			return err
		},
	})
}

func describeKeys(p *printer, keys []subscriptions.Key) {
	if len(keys) == 0 {
		p.line("There are no keys. Make one with `cmsgate keys create NAME --source SOURCE`.")
		return
	}
	p.line("NAME\tSOURCES\tSUBSCRIPTIONS\tCREATED")
	for _, key := range keys {
		p.line("%v\t%v\t%v\t%v", key.Name, strings.Join(key.Sources, ", "), key.Subscriptions, key.CreatedAt.Format(time.DateOnly))
	}
}

func (c *cli) revokeKeyCommand() *cobra.Command {
	return withJSON(&cobra.Command{
		Use:               "revoke NAME",
		Short:             "Delete a key and end its subscriptions",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: c.completeKeys,
		RunE: func(cmd *cobra.Command, args []string) error {
			_, err := act(c, cmd, "/keys/revoke", admin.KeyName{Name: args[0]}, func(p *printer, key subscriptions.Key) {
				p.line("%v is revoked; subscriptions ended: %v", key.Name, key.Subscriptions)
			})
			return err
		},
	})
}

func (c *cli) completeKeys(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	// A shell has no place for an error, so a failure offers no names.
	_ = c.connect(cmd, func(gateway app.Connection) error {
		keys, err := admin.Read[[]subscriptions.Key](cmd.Context(), gateway.Client, "/keys", nil)
		for _, key := range keys {
			names = append(names, key.Name)
		}
		return err
	})
	return names, cobra.ShellCompDirectiveNoFileComp
}
