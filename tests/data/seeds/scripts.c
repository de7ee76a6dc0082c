/* The symbols by which Ruby, PHP and Perl are recognised, and code of the shapes that we read. */
const int ruby_api_version[] = {3, 2, 0};
const unsigned char PL_version = 36;
const char php_build_id[] = "API20220829,NTS";
long executor_globals[64], PL_thr_key, ruby_current_vm_ptr;
static __thread volatile long current_context;
static volatile long symbols[4];

__attribute__((noinline)) static long core(void) { return symbols[0] ? symbols[2] : 0; }
long rb_profile_frames(void) { return current_context; }
long rb_vm_exec(void) { return core() + 1; }
long rb_id2str(void) { return core(); }
long rb_mod_name(void) { return symbols[3]; }
long zend_is_executing(void) { return executor_globals[61]; }
long execute_ex(long frame) { return core() + rb_vm_exec() + frame; }
long Perl_runops_standard(void) { return PL_thr_key; }
