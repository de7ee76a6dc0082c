# usage: scenes.rb SCENE[,SCENE...] CPU_SECONDS
# Each scene spins at the end of a chain of calls, and writes Ruby's own backtrace to SCENE.trace.

def now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def spin(seconds, scene = nil)
  File.write("#{scene}.trace", caller_locations.reverse.map { |at| "#{at.label}:#{at.lineno}\n" }.join) if scene
  finish = now + seconds
  while now < finish
    i = 0
    i += 1 while i < 50_000 # the hot line
  end
end

module Shop
  module Glazing
    def glaze(seconds) = spin(seconds, "method")
  end

  class Kiln
    include Glazing
    @before_its_name = "Decoy"

    def self.light(seconds) = new.fire(seconds)

    def fire(seconds)
      "a" =~ /a/ # which moves the method's entry
      glaze(seconds)
    end
  end
end

def descend(depth, seconds)
  return spin(seconds, "recursion") if depth == 1

  descend(depth - 1, seconds)
end

def sixty(seconds) = spin(seconds * 0.6)
def thirty(seconds) = spin(seconds * 0.3)
def ten(seconds) = spin(seconds * 0.1)
def left(queue) = queue.pop
def right(queue) = queue.pop

module Scenes
  def self.method(seconds) = Shop::Kiln.light(seconds)
  def self.recursion(seconds) = descend(2000, seconds)

  def self.callback(seconds)
    [1].sort_by do
      [2].each_index { spin(seconds, "callback") }
    end
  end

  def self.fiber(seconds) = Fiber.new { spin(seconds, "fiber") }.resume
  def self.thread(seconds) = Thread.new { spin(seconds, "thread") }.join

  def self.shares(seconds)
    %i[sixty thirty ten].map { |part| Thread.new { send(part, seconds) } }.each(&:join)
  end

  # A line far into a long method is found through another part of the index.
  class_eval "def self.long(seconds)\n#{"x = now + 1\n" * 400}spin(seconds, 'long')\nend", __FILE__, 1000

  def self.reuse(seconds)
    (%w[gen_a gen_b gen_é gen_窯] * 5).each do |name|
      object = Object.new
      object.instance_eval("def #{name}(seconds) = spin(seconds)", "made.rb")
      object.send(name, seconds / 20)
      GC.compact
    end
  end

  def self.fresh(seconds)
    finish = now + seconds
    while now < finish
      object = Object.new
      object.instance_eval("def match(n) = #{'(n > 0 && /#{n}x+/.match?("x") ? 1 : 2) + ' * 10} 1")
      object.match(7)
    end
  end

  def self.nap(seconds) = sleep(seconds)

  def self.stuck(_)
    threads = %i[left right].map { |side| Thread.new { send(side, Queue.new) } }
    Thread.pass until threads.all?(&:stop?)
    File.write("stuck", "")
    sleep
  end
end

ARGV[0].split(",").each { |scene| Scenes.send(scene, ARGV[1].to_f) }
