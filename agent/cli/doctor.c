#include "agent/doctor/doctor.h"
#include "agent/capture/settings.h"
#include "agent/cli/command.h"
#include "symbolize/target/tasks.h"

static const struct option_table doctor_options = {
	"Naming",
	(const struct option_spec[]){
		{"debug-dir", 0, "DIR", option_add_text,
		 offsetof(struct capture_settings, naming.debug_dirs),
		 "look for debug files here too; repeatable", NEEDS_PID},
		{0},
	},
};

static int doctor(const struct command *command, char *const arguments[])
{
	SCOPED(capture_settings_deinit) struct capture_settings settings = {0};
	SCOPED(capture_target_deinit) struct capture_target target = {0};
	SCOPED(vec_deinit) text_vec operands = {0};
	SCOPED(vec_deinit) given_option_vec given = {0};
	const struct option_binding bindings[] = {{&doctor_options, &settings}, {0}};
	int status = command_parse(command, bindings, arguments, &operands, &given);

	if (status != STATUS_GO_ON)
		return status;

	struct error *err =
		operands.count ? capture_target_add_pids(&target, operands.items[0]) : NULL;
	if (!err && (operands.count > 1 || target.pids.count > 1))
		err = error_new("give one pid at most");
	if (err)
		return command_misused(command, err);

	pid_t pid = 0;
	if (target.pids.count)
		err = process_resolve(target.pids.items[0], &pid);
	if (err)
		return command_status(err);
	option_needs_warn(&given, pid ? NEEDS_PID : 0);

	SCOPED(buffer_deinit) struct buffer modules = {0};
	err = pid ? doctor_report_process(pid, &settings.naming, &modules) : NULL;
	if (modules.size)
		putchar('\n');

	bool can_sample = doctor_report_host();
	if (modules.size)
		printf("\nModules:\n%s", buffer_text(&modules));
	fflush(stdout);
	status = command_status(err);
	return can_sample ? status : STATUS_FAILED;
}

const struct command command_doctor = {
	.name = "doctor",
	.summary = "say what will and won't work here, and the remedy",
	.usage = "[PID]",
	.about =
		"Checks the kernel, BTF, rights and sysctls, and tries each engine. With a pid, it\n"
		"first says how to get more of that process's names, and ends with each module's\n"
		"sources of unwind rules and names. Exits 1 if no engine can sample.",
	.examples = "flameagent doctor\n"
		    "sudo flameagent doctor 1234",
	.run = doctor,
};
