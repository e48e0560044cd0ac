package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/bot"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
	"github.com/gatepost-bot/gatepost/internal/config"
)

// examinePeople looks up everyone whom the config names, through the directory that decides on clicks.
func examinePeople(ctx context.Context, api *slack.Client, env config.Env, file *config.File, report reporter) {
	directory := bot.NewSlack(bot.Credentials{APIURL: env.SlackAPIURL, BotToken: env.SlackBotToken})
	for _, member := range everyone(file) {
		level, words, err := examineMember(ctx, api, directory, member)
		switch code := slackerr.Code(err); {
		case code == "users_not_found" || code == "user_not_found" || code == "no_such_subteam":
			report.say(Fail, "approver", "Slack does not know %s. Correct it in the config; a profile's menu has \"Copy member ID\".", member)
		case err != nil:
			report.say(Fail, "approver", "%s cannot be looked up. %s", member, slackerr.Advice(err, ""))
		default:
			report.say(level, "approver", "%s %s", member, words)
		}
	}
	if len(file.Admins) == 0 {
		report.say(Warn, "admins", "nobody can use /gatepost freeze; list someone under admins")
	}
}

func examineMember(ctx context.Context, api *slack.Client, directory approvals.Directory, member policy.Member) (Level, string, error) {
	if member.IsUserGroup() {
		members, err := api.GetUserGroupMembersContext(ctx, string(member))
		if len(members) == 0 {
			return Fail, "is an empty user group. Add someone to it in Slack.", err
		}
		return OK, fmt.Sprintf("is a user group of %d", len(members)), err
	}
	var user *slack.User
	var err error
	if member.IsEmail() {
		user, err = api.GetUserByEmailContext(ctx, string(member))
	} else {
		user, err = api.GetUserInfoContext(ctx, string(member))
	}
	if err != nil {
		return Fail, "", err
	}
	switch person, err := directory.Person(ctx, user.ID); {
	case person.Standing == approvals.Member:
		return OK, "is " + person.Name, err
	case member.IsEmail():
		return Fail, fmt.Sprintf("is %s (%s), whom an email does not admit. To admit them, write %s instead.", person.Name, person.Standing, user.ID), err
	default:
		return Warn, fmt.Sprintf("is %s (%s), and may decide because the config names them by id", person.Name, person.Standing), err
	}
}

func everyone(file *config.File) []policy.Member {
	members := slices.Clone(file.Admins)
	for _, gate := range file.Policy.Gates() {
		for stage := range gate.Stages {
			members = append(members, gate.Approvers(stage, len(gate.Escalate))...)
		}
	}
	for _, agent := range file.Agents {
		members = append(members, agent.Users...)
	}
	slices.Sort(members)
	return slices.Compact(members)
}
